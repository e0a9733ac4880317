"""Where a run's models start from: nothing, its own checkpoints, or another run's."""

from __future__ import annotations

import re
from pathlib import Path

from unitylab.data.errors import FileFormatError, UsageError, warn
from unitylab.experiments.config.schema import BehaviorSettings, Config
from unitylab.experiments.run.results import RunFolder, folder_name
from unitylab.experiments.run.resuming import initialize, resume
from unitylab.training.learner import Learner
from unitylab.training.loading import load


class Origins:
    """Making one checks that the folders allow this way to start, and changes nothing."""

    def __init__(self, config: Config, folder: RunFolder) -> None:
        self._config, self._folder, start = config, folder, config.checkpoint_settings
        self._resume = start.resume
        self._earlier: RunFolder | None = None
        self._saved: dict[Path, Learner] = {}
        self._sources: dict[str, Path] = {}  # for the behaviours that have not appeared yet
        if start.resume:
            self._earlier = folder
            folder.require_earlier_run("--resume", trained=start.inference)
        elif not start.inference:
            folder.require_new(start.force)
        elif folder.is_used() and not (start.initialize_from or start.force):
            raise UsageError(f"To play the model in {folder.path}, add --resume to --inference.")
        if start.initialize_from and not start.resume:
            self._earlier = RunFolder(start.results_dir, start.initialize_from)
            self._earlier.require_earlier_run("--initialize-from", trained=True)

    def load(self) -> None:
        """All at once: a bad file then stops the run before it starts, and --force cannot get there first."""
        usual = self._config.default_settings or BehaviorSettings()
        named = dict.fromkeys(self._earlier.behaviors() if self._earlier else (), usual)
        named |= {folder_name(name): settings for name, settings in self._config.behaviors.items()}
        for name, settings in named.items():
            file = self._source_of(name, settings)
            if file and (file.is_file() or settings is not usual):
                self._sources[name] = file
                self._model_in(file)
        if usual.init_path and not self._resume and Path(usual.init_path).is_file():
            self._model_in(Path(usual.init_path))

    def awaited_files(self) -> list[Path]:
        """What this run's folder holds for behaviours that start from there, and have not appeared yet."""
        sources, here = (
            {file.resolve().parent for file in self._sources.values()},
            self._folder.path.resolve(),
        )
        return [file for one in sources if one.parent == here for file in self._folder.files_of(one.name)]

    def has_a_model_for_each_team(self, name: str) -> bool:
        """As some stored runs have. Sharing one would drop what the others had learned."""
        stored = self._earlier.behaviors() if self._earlier else ()
        return any(re.fullmatch(rf"{re.escape(name)}-team\d+", one) for one in stored)

    def begin(self, name: str, model: Learner, settings: BehaviorSettings) -> str:
        """Give a new model what it starts from, and say what that was."""
        file = self._source_of(name, settings)
        self._sources.pop(name, None)
        if file and self._resume:
            resume(model, self._model_in(file))
            del self._saved[file]  # it may hold a replay buffer
            source = "" if file in self._folder.latest(name) else f" from {file}"
            return f"resuming at step {model.steps:,}{source}"
        if file:
            initialize(model, self._model_in(file))
            return f"starting from the weights in {file}"
        if self._earlier and (exports := self._earlier.exports(name)):
            raise UsageError(
                f"{self._earlier.path} has no checkpoint for {name}, only the exported {exports[0]}, which "
                f"cannot go on learning. Put a .pt file back in {self._earlier.path / name}, or start anew "
                "under another --run-id. ul.OnnxPolicy plays the exported model."
            )
        if self._earlier:
            warn(f"{self._earlier.path} has no checkpoint for {name}, so it starts untrained.")
        return "starting untrained"

    def _source_of(self, name: str, settings: BehaviorSettings) -> Path | None:
        given = Path(settings.init_path) if settings.init_path and not self._resume else None
        if given:
            return self._earlier.path / name / given if self._earlier and len(given.parts) == 1 else given
        return self._sources.get(name) or next(iter(self._checkpoints(name)), None)

    def _checkpoints(self, name: str) -> list[Path]:
        return self._earlier.checkpoints(name) if self._earlier else []

    def _model_in(self, file: Path) -> Learner:
        """Going back to an older checkpoint loses steps, so that is left to the user."""
        if file not in self._saved:
            try:
                self._saved[file] = load(file, device="cpu")
            except FileFormatError as error:
                choices = self._checkpoints(file.parent.name)
                # Only damage has a cause. A pickle or a newer format is the same in every checkpoint.
                if error.__cause__ and len(choices) > 1 and choices[0] == file:
                    raise FileFormatError(f"{error} Once it is moved away, {choices[1]} is used.") from error
                raise
        return self._saved[file]
