"""A run's folder, laid out as ML-Agents lays it out."""

from __future__ import annotations

import json
import re
import shutil
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from unitylab.data.errors import FileFormatError, UsageError
from unitylab.data.files import replacing

if TYPE_CHECKING:
    from unitylab.training.model import Model

LATEST = "checkpoint.pt"
_LOGS, _CONFIGURATION = "run_logs", "configuration.yaml"
_DRAFTS = ".????????????????????????????????.tmp"  # what a kill leaves of a file that was being written
_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|%]|^\.|[. ]$')
_LONGEST_NAME = 200  # in bytes; most file systems stop at 255


def folder_name(behavior: str) -> str:
    """A player chooses its behaviours' names, so whatever could lead out of the folder is %-escaped."""
    name = _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", behavior) or "%"
    if len(name.encode()) > _LONGEST_NAME:
        raise UsageError(f"The behaviour name {behavior!r:.60}… is too long for a file. Shorten it in Unity.")
    return f"%{ord(name[0]):02X}{name[1:]}" if name.lower() in (_LOGS, _CONFIGURATION) else name


class RunFolder:
    """`<results_dir>/<run_id>`. Making one reads and writes nothing."""

    def __init__(self, results_dir: str | Path, run_id: str) -> None:
        given = PureWindowsPath(run_id)  # it knows both kinds of slash, and drives
        if given.anchor or not given.parts or not all(part.strip(". ") for part in given.parts):
            raise UsageError(
                f"The run id {run_id!r} must name a folder inside {results_dir}. Give a plain name, and "
                "choose the place with --results-dir."
            )
        self.path = Path(results_dir).expanduser().joinpath(*given.parts)
        self.logs = self.path / _LOGS
        self._status = self.logs / "training_status.json"

    def is_used(self) -> bool:
        """A launch that failed leaves only its player's log, which does not count."""
        try:
            if not self.path.exists():
                return False
            entries = [*self.path.iterdir(), *(self.logs.iterdir() if self.logs.is_dir() else ())]
        except (OSError, ValueError) as error:
            raise UsageError(
                f"Cannot use {self.path} as a run's folder ({error}). Choose another."
            ) from error
        return bool(set(entries) - {self.logs, *self.logs.glob("Player*.log")})

    def require_new(self, force: bool) -> None:
        if self.is_used() and not self.logs.is_dir():
            raise UsageError(
                f"{self.path} is in use and is not a run's folder, as it has no {_LOGS}. Not even --force "
                "touches it. Choose another --run-id."
            )
        if self.is_used() and not force:
            raise UsageError(
                f"{self.path} holds an earlier run. Add --resume to go on with it or --force to overwrite "
                "it, or choose another --run-id."
            )

    def require_earlier_run(self, flag: str) -> None:
        if not self.is_used():
            raise UsageError(f"{flag} found no run in {self.path}. Check the run id and --results-dir.")
        if self._status.is_file() and b'"mlagents_version"' in self._status.read_bytes():
            raise FileFormatError(
                f"{self.path} was written by ML-Agents. Its checkpoints are pickles, which could run code, "
                f"so {flag} cannot use them. To run or evaluate that policy, pass its .onnx file to "
                "ul.OnnxPolicy. To train here, start a run with another --run-id."
            )
        if not (self._status.is_file() or self.checkpoints()):
            raise UsageError(
                f"{flag} found no checkpoint in {self.path}. Check the run id and --results-dir."
            )

    def checkpoints(self, file_name: str = LATEST) -> dict[str, Path]:
        """By the name of the behaviour's folder."""
        files = (folder / file_name for folder in sorted(self.path.iterdir()))
        return {file.parent.name: file for file in files if file.is_file()}

    def clear(self, spare: Collection[Path] = ()) -> None:
        """Delete the files that a run writes, by their names. Anything else is somebody's own, and stays."""
        for file in list(self._own_files()):
            if not file.is_dir() and file.absolute() not in spare:
                file.unlink(missing_ok=True)

    def start(self, configuration: str) -> None:
        for folder in [self.path, *self._subfolders()]:
            for draft in folder.glob(_DRAFTS):
                draft.unlink()
        if not self._status.is_file():
            self.write_status({})
        _write_text(self.path / _CONFIGURATION, configuration)

    def save_latest(self, name: str, model: Model) -> None:
        """What --resume reads comes first, in case the export fails."""
        model.save(self.path / name / LATEST)
        model.export_onnx(self.path / f"{name}.onnx")

    def save_checkpoint(self, name: str, model: Model, keep: int) -> None:
        """Each file is replaced whole, and old ones go last, so a kill at any moment spoils nothing."""
        folder = self.path / name
        self.save_latest(name, model)
        for source in (folder / LATEST, self.path / f"{name}.onnx"):
            with (
                source.open("rb") as file,
                replacing(folder / f"{name}-{model.steps}{source.suffix}") as copy,
            ):
                shutil.copyfileobj(file, copy)
        numbered = self._numbered(name)
        # Any beyond this step are from before a user went back to an earlier checkpoint.
        for step in [step for step in numbered if step <= model.steps][: -max(1, keep)]:
            for old in numbered[step]:
                old.unlink()

    def write_status(self, lessons: Mapping[str, int]) -> None:
        """For people and their scripts. A run never reads its state from here."""
        from unitylab import __version__

        status: dict[str, Any] = {name: {"lesson_num": number} for name, number in lessons.items()}
        for folder in self._subfolders():
            kept = [_described(step, files) for step, files in self._numbered(folder.name).items()]
            if kept:
                final = {**kept[-1], "file_path": str(self.path / f"{folder.name}.onnx")}
                status.setdefault(folder.name, {}).update(checkpoints=kept, final_checkpoint=final)
        status["metadata"] = {"stats_format_version": "0.3.0", "unitylab_version": __version__}
        _write_text(self._status, json.dumps(status, indent=4))

    def write_timers(self, started: float, seconds: Mapping[str, Mapping[str, float]]) -> None:
        """`seconds` is by behaviour, then by activity."""
        children = {
            name: {"total": sum(parts.values()), "children": {key: {"total": parts[key]} for key in parts}}
            for name, parts in seconds.items()
        }
        timers = {"name": "root", "total": time.time() - started, "children": children}
        _write_text(self.logs / "timers.json", json.dumps(timers, indent=4))

    @property
    def player_log(self) -> Path:
        return self.logs / "Player-0.log"

    def rename_player_logs(self) -> None:
        """Later players were given the first one's log with their own number added."""
        for log in self.logs.glob("Player-0-[0-9]*.log"):
            log.replace(log.with_name(log.name.replace("-0-", "-", 1)))

    def _subfolders(self) -> list[Path]:
        entries = sorted(self.path.iterdir()) if self.path.is_dir() else []
        return [entry for entry in entries if entry.is_dir() and not entry.is_symlink()]

    def _numbered(self, name: str) -> dict[int, list[Path]]:
        """A behaviour's numbered checkpoints by step, oldest first."""
        found: dict[int, list[Path]] = {}
        for file in sorted((self.path / name).iterdir()):
            if match := re.fullmatch(rf"{re.escape(name)}-([0-9]+)\.(onnx|pt)", file.name):
                found.setdefault(int(match[1]), []).append(file)
        return dict(sorted(found.items()))

    def _own_files(self) -> Iterator[Path]:
        yield self.path / _CONFIGURATION
        for folder in self._subfolders():
            if folder == self.logs:
                yield from (self._status, folder / "timers.json", *folder.glob("Player*.log"))
                continue
            numbered = [file for files in self._numbered(folder.name).values() for file in files]
            events = list(folder.glob("events.out.tfevents.*"))
            if numbered or events:
                yield from (*numbered, *events, folder / LATEST, folder / "last_replay_buffer.hdf5")
                yield self.path / f"{folder.name}.onnx"


def _described(step: int, files: list[Path]) -> dict[str, Any]:
    return {
        "steps": step,
        "file_path": str(files[0]),
        "creation_time": files[0].stat().st_mtime,
        "auxillary_file_paths": [str(file) for file in files[1:]],  # ML-Agents' spelling
    }


def _write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())
