"""One run of `unitylab learn`: from a configuration to a filled result folder."""

from __future__ import annotations

import contextlib
import math
import time
from collections import ChainMap
from collections.abc import Callable
from pathlib import Path

from unitylab.data.errors import NoAnswerError, UsageError, warn
from unitylab.data.extras import import_extra
from unitylab.data.names import bare_name
from unitylab.data.text import counted
from unitylab.envs.environment import Environment, stepper_of
from unitylab.envs.jobs import Job, run
from unitylab.experiments.config.models import check_trainable, first_lessons, model_for
from unitylab.experiments.config.schema import BehaviorSettings, Config
from unitylab.experiments.results import LATEST, RunFolder, folder_name
from unitylab.experiments.run_console import say
from unitylab.experiments.run_environment import open_environment
from unitylab.experiments.run_reports import Performer, Reporter
from unitylab.training import carry_over
from unitylab.training.checkpoint import load
from unitylab.training.learner import Learner
from unitylab.training.loop import driving, reaching, setting_lessons
from unitylab.training.model import Model
from unitylab.training.tensorboard_log import require_tensorboard
from unitylab.training.tensors import check_device
from unitylab.unity.environment import UnityEnvironment


class _NewBehaviorError(Exception):
    """Leaves the loop, so that it can start again with one more model."""


class Run:
    """Making one checks all that can be checked without an environment, and changes nothing."""

    def __init__(self, config: Config, port: int | None = None) -> None:
        self.config, self._port, self._start = config, port, config.checkpoint_settings
        self.folder = RunFolder(self._start.results_dir, self._start.run_id)
        self.models: dict[str, Learner] = {}  # by the name of the behaviour's folder
        self._reporters: list[Reporter] = []
        self._started = time.time()
        check_trainable(config)
        check_device(config.torch_settings.device or "auto")
        if not self._start.inference:
            require_tensorboard()
            import_extra("onnx", "Writing the trained model")
            if any(one.network_settings.deterministic for one in self._all_settings()):
                warn("deterministic acts only with --inference. A model has to explore while it learns.")
        self._earlier: RunFolder | None = None
        self._saved = self._load_checkpoints()

    def perform(self) -> None:
        """Train, or with `inference` only play. However training ends, what was learned is saved."""
        log = None if self._start.inference else self.folder.player_log
        with contextlib.ExitStack() as ending:
            if log:
                ending.callback(self.folder.rename_player_logs)
            env = ending.enter_context(open_environment(self.config, self._port, log))
            if parameters := first_lessons(self.config):
                env.reset(parameters)
            while not env.behaviors:
                env.step()
            self._admit(env)
            if self._start.inference:
                run(self._playing(env))
                return
            if not self._start.resume:  # only now, so that a mistyped --env costs no earlier run
                self.folder.clear(spare=env.logs if isinstance(env, UnityEnvironment) else ())
            self.folder.start(self.config.to_yaml())
            try:
                run(self._training(env))
            except NoAnswerError:
                if self.config.env_settings.env_path:
                    raise
                say("The Editor did not come back, so the run ends here.")
            finally:
                run(self._finishing())

    # Where the models start from.

    def _all_settings(self) -> list[BehaviorSettings]:
        return [one for one in (*self.config.behaviors.values(), self.config.default_settings) if one]

    def _load_checkpoints(self) -> dict[Path, Model]:
        start = self._start
        files: list[Path | None] = []
        if start.resume:
            self._earlier = self.folder
            self.folder.require_earlier_run("--resume")
        elif not start.inference:
            self.folder.require_new(start.force)
        elif self.folder.is_used() and not (start.initialize_from or start.force):
            raise UsageError(f"To play the model in {self.folder.path}, add --resume to --inference.")
        if start.initialize_from and not start.resume:
            self._earlier = RunFolder(start.results_dir, start.initialize_from)
            self._earlier.require_earlier_run("--initialize-from")
        if self._earlier:
            files += self._earlier.checkpoints().values()
        for name, settings in self.config.behaviors.items():
            if settings.init_path and not start.resume:
                files.append(self._source_of(folder_name(name), settings))
        return {file: load(file, device="cpu") for file in dict.fromkeys(files) if file}

    def _source_of(self, name: str, settings: BehaviorSettings) -> Path | None:
        """The file that a behaviour starts from, if any."""
        given = Path(settings.init_path) if settings.init_path and not self._start.resume else None
        if given:
            return self._earlier.path / name / given if self._earlier and len(given.parts) == 1 else given
        latest = self._earlier and self._earlier.path / name / LATEST
        return latest if latest and latest.is_file() else None

    def _admit(self, env: Environment) -> None:
        """Make a model for each behaviour that has none."""
        for key in sorted(env.behaviors.keys() - {model.behavior for model in self.models.values()}):
            name, settings = self._name_for(key), self.config.settings_for(key)
            model, file = model_for(self.config, env, key), self._source_of(name, settings)
            saved = file and (self._saved.pop(file, None) or load(file, device="cpu"))
            if saved and self._start.resume:
                carry_over.resume(model, saved)
                origin = f"resuming at step {model.steps:,}"
            elif saved:
                carry_over.initialize(model, saved)
                origin = f"starting from the weights in {file}"
            else:
                origin = "starting untrained"
                if self._earlier:
                    warn(f"{self._earlier.path} has no checkpoint for {name}, so it starts untrained.")
            agents = counted(model._agents, "agent")
            say(
                f"{name}: {type(model).__name__} with {agents}, {origin}; max_steps is "
                f"{settings.max_steps:,}."
            )
            if model.curriculum:
                say(f"{name}: in {'; '.join(map(model.curriculum.describe, model.curriculum.lessons))}.")
            self.models[name] = model

    def _name_for(self, key: str) -> str:
        name = folder_name(bare_name(key))
        if name.lower() not in map(str.lower, self.models):
            return name
        own = folder_name(key.replace("?team=", "-team"))
        warn(f"{key!r} shares its name with another behaviour. It gets a model of its own, saved as {own}.")
        return own

    # Training.

    def _training(self, env: Environment) -> Job[None]:
        while True:
            for name, model in list(self.models.items())[len(self._reporters) :]:
                settings = self.config.settings_for(model.behavior)
                self._reporters.append(Reporter(name, model, settings, self.folder, self._started))
            targets = {one.model: one.settings.max_steps for one in self._reporters}
            if all(model.steps >= target for model, target in targets.items()):
                say("max_steps has been reached. To train further, raise it and resume.")
                return
            try:
                with driving(list(targets), None) as stepper:
                    yield from self._saving_if_lost(env, reaching(stepper, targets, self._reporting(env)))
                return
            except _NewBehaviorError:
                self._admit(env)

    def _reporting(self, env: Environment) -> Callable[[int], None]:
        specs, lessons = stepper_of(env).specs, self._lessons()

        def report(_: int) -> None:
            for reporter in self._reporters:
                if reporter.follow(lessons):
                    self.folder.write_status(lessons)
            if len(specs) > len(self.models):
                raise _NewBehaviorError

        return report

    def _saving_if_lost(self, env: Environment, job: Job[None]) -> Job[None]:
        """Save as soon as a player quits or the Editor leaves Play mode, and then wait for it as usual."""
        if not isinstance(env, UnityEnvironment):
            return (yield from job)
        stepper, saved_at = stepper_of(env), -1
        with contextlib.closing(job):
            for wait in job:
                if stepper.awaiting and stepper.moves != saved_at and not env.is_alive():
                    saved_at = stepper.moves
                    for name, model in self.models.items():
                        self.folder.save_latest(name, model)
                    say(f"{env.name} has stopped. What was learned is saved in {self.folder.path}.")
                yield wait

    def _finishing(self) -> Job[None]:
        """A job with no stop in it, so that one more Ctrl-C waits for the files."""
        with contextlib.ExitStack() as saving:  # each is tried, even if another fails
            saving.callback(self.folder.write_timers, self._started, self._seconds())
            saving.callback(self.folder.write_status, self._lessons())
            for reporter in self._reporters:
                saving.callback(reporter.save)
        for name, model in self.models.items():
            say(
                f"{name}: saved at step {model.steps:,}. The model for Unity is "
                f"{self.folder.path / name}.onnx"
            )
        yield from ()

    def _lessons(self) -> ChainMap[str, int]:
        """A live view of every parameter's lesson number."""
        return ChainMap(*(one.curriculum.lesson_numbers for one in self.models.values() if one.curriculum))

    def _seconds(self) -> dict[str, dict[str, float]]:
        return {
            name: {
                column.removeprefix("time/"): math.fsum(record.get(column, 0) for record in model.history)
                for column in model.history.columns
                if column.startswith("time/")
            }
            for name, model in self.models.items()
        }

    # Inference.

    def _playing(self, env: Environment) -> Job[None]:
        """Until every behaviour has played for its max_steps. Nothing is learned or written."""
        stepper, performers = stepper_of(env), dict[str, Performer]()
        while not performers or not all(one.is_done for one in performers.values()):
            if len(stepper.specs) > len(performers):
                self._admit(env)
                for name, model in list(self.models.items())[len(performers) :]:
                    performers[model.behavior] = Performer(name, model, self.config, self._started)
                yield from setting_lessons(stepper, list(self.models.values()))
            steps = yield from stepper.waiting_for_turn()
            steps = yield from stepper.stepping(
                {k: p.policy(steps[k].decisions) for k, p in performers.items()}
            )
            for key, one in performers.items():
                one.follow(steps[key].transitions)
            yield 0.0
