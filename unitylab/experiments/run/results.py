"""A run's folder, laid out as ML-Agents lays it out."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

import filelock

from unitylab.data.errors import FileFormatError, UsageError, warn
from unitylab.data.files import DRAFTS, NotReplacedError, replacing

if TYPE_CHECKING:
    from unitylab.training.learner import Learner

LATEST = "checkpoint.pt"
_LOGS, _CONFIGURATION = "run_logs", "configuration.yaml"
_OUTDATED = "checkpoint.outdated"
_LOCK = "run.lock"
_LOCK_SECONDS = 0.5  # long enough for another run that only looks whether the folder is free
_EVENTS = "events.out.tfevents.*"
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
        self.waiting_events = self.logs / "replacement"  # a forced run's, until its first checkpoint

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The lock is the system's, so it ends with the process. The file that stays behind means nothing."""
        lock = filelock.FileLock(self.logs / _LOCK, timeout=_LOCK_SECONDS)
        try:
            self.logs.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise UsageError(
                f"Another run is writing to {self.path} right now. Stop it or wait for it to end, or choose "
                "another --run-id."
            ) from None
        except OSError as error:
            raise self._unusable(error) from error
        try:
            yield
        finally:
            lock.release()

    def require_idle(self) -> None:
        if os.path.lexists(self.logs / _LOCK):
            with self.locked():
                pass

    def is_used(self) -> bool:
        """A start that failed leaves only its lock and its player's log, which do not count."""

        def counts(entry: Path) -> bool:
            if entry.is_dir() and not entry.is_symlink():
                return any(map(counts, entry.iterdir()))
            return not (entry.match(f"{_LOGS}/{_LOCK}") or entry.match(f"{_LOGS}/Player*.log"))

        try:
            return self.path.exists() and any(map(counts, self.path.iterdir()))
        except (OSError, ValueError) as error:
            raise self._unusable(error) from error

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

    def require_earlier_run(self, flag: str, trained: bool) -> None:
        """Unless it has to be `trained`, a run that was killed before its first checkpoint will do."""
        if not self.is_used():
            raise UsageError(f"{flag} found no run in {self.path}. Check the run id and --results-dir.")
        if self._status.is_file() and b'"mlagents_version"' in self._status.read_bytes():
            raise FileFormatError(
                f"{self.path} was written by ML-Agents. Its checkpoints are pickles, which could run code, "
                f"so {flag} cannot use them. To run or evaluate that policy, pass its .onnx file to "
                "ul.OnnxPolicy. To train here, start a run with another --run-id."
            )
        if not self.behaviors() and (trained or not self._status.is_file()):
            raise UsageError(
                f"{flag} found no checkpoint in {self.path}. Check the run id and --results-dir."
            )

    def behaviors(self) -> list[str]:
        """The names of the folders that hold a checkpoint."""
        folders = (entry.name for entry in sorted(self.path.iterdir()) if entry.is_dir())
        return [name for name in folders if self.checkpoints(name)]

    def checkpoints(self, name: str) -> list[Path]:
        """The files that a behaviour can go on from: the latest, then the numbered ones, newest first."""
        numbered = [file for files in self._numbered(name).values() for file in files if file.suffix == ".pt"]
        latest = [self.path / name / LATEST] * (not self._is_outdated(name))
        return [file for file in (*latest, *reversed(numbered)) if file.is_file()]

    def _is_outdated(self, name: str) -> bool:
        """Whether checkpoint.pt is still the one that a newer checkpoint could not replace."""
        latest, note = self.path / name / LATEST, self.path / name / _OUTDATED
        return latest.is_file() and note.is_file() and note.read_bytes() == _stamp(latest).encode()

    def exports(self, name: str) -> list[Path]:
        """A behaviour's models for Unity, newest first."""
        numbered = [file for files in self._numbered(name).values() for file in files if file.suffix != ".pt"]
        return [file for file in (self.path / f"{name}.onnx", *reversed(numbered)) if file.is_file()]

    def files_of(self, name: str) -> list[Path]:
        """What a run writes for a behaviour, going by names. Anything else is somebody's own."""
        folder = self.path / name
        numbered = [file for files in self._numbered(name).values() for file in files]
        events = list(folder.glob(_EVENTS))
        if not (numbered or events) or folder.is_symlink():
            return []
        return [*numbered, *events, *self.latest(name), folder / "last_replay_buffer.hdf5"]

    def latest(self, name: str) -> tuple[Path, Path]:
        """The checkpoint that --resume reads, and the model for Unity."""
        return self.path / name / LATEST, self.path / f"{name}.onnx"

    def numbered(self, name: str, step: int) -> tuple[Path, Path]:
        return self.path / name / f"{name}-{step}.pt", self.path / name / f"{name}-{step}.onnx"

    def clear(self, spare: Collection[Path] = ()) -> None:
        """Delete the files that a run writes, but for the configuration and status, which it replaces."""
        files = [self.logs / "timers.json", *self.logs.glob("Player*.log")]
        files += (file for folder in self._subfolders() for file in self.files_of(folder.name))
        delete(files, spare)

    def sweep_up(self) -> None:
        """Delete what a killed run left unfinished."""
        delete(draft for folder in [self.path, *self._subfolders()] for draft in folder.glob(DRAFTS))
        shutil.rmtree(self.waiting_events, ignore_errors=True)

    def start(self, configuration: str) -> None:
        if not self._status.is_file():
            self.write_status({})
        _write_text(self.path / _CONFIGURATION, configuration)

    def save_latest(self, name: str, model: Learner) -> None:
        """What --resume reads comes first, in case the export fails."""
        for write, file in zip((model.save, model.export_onnx), self.latest(name), strict=True):
            try:
                write(file)
            except NotReplacedError as error:
                warn(str(error))

    def save_checkpoint(self, name: str, model: Learner, keep: int) -> list[str]:
        """Each file is replaced whole, and old ones go last, so a kill at any moment spoils nothing.

        Returns what to say of each file that could not be replaced, which is no reason to stop training.
        """
        problems, writers = [], (model.save, model.export_onnx)
        for write, file, latest in zip(
            writers, self.numbered(name, model.steps), self.latest(name), strict=True
        ):
            try:
                write(file)
            except NotReplacedError as error:
                problems.append(str(error))
                file = error.kept
            try:
                copy(file, latest)
            except NotReplacedError as error:
                if latest.name == LATEST:
                    _write_text(latest.with_name(_OUTDATED), _stamp(latest))
                delete([error.kept])  # or each checkpoint would leave one more copy
                problems.append(
                    f"Cannot replace {latest}: {error.cause}. The new file is safe in {file}. Free the old "
                    "one, and copy the new one over it."
                )
        if not self._is_outdated(name):
            delete([self.path / name / _OUTDATED])
        numbered = self._numbered(name)
        # Any beyond this step are from before a user went back to an earlier checkpoint.
        for step in [step for step in numbered if step <= model.steps][: -max(1, keep)]:
            delete(numbered[step])
        return problems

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
            with contextlib.suppress(OSError):  # one that a viewer has open keeps its name
                log.replace(log.with_name(log.name.replace("-0-", "-", 1)))

    def _subfolders(self) -> list[Path]:
        entries = sorted(self.path.iterdir()) if self.path.is_dir() else []
        return [entry for entry in entries if entry.is_dir() and not entry.is_symlink()]

    def _numbered(self, name: str) -> dict[int, list[Path]]:
        """A behaviour's numbered checkpoints by step, oldest first."""
        found: dict[int, list[Path]] = {}
        for file in sorted((self.path / name).glob("*")):
            if match := re.fullmatch(rf"{re.escape(name)}-([0-9]+)\.(onnx|pt)", file.name):
                found.setdefault(int(match[1]), []).append(file)
        return dict(sorted(found.items()))

    def _unusable(self, error: Exception) -> UsageError:
        return UsageError(f"Cannot use {self.path} as a run's folder ({error}). Choose another.")


def copy(source: Path, target: Path) -> None:
    with source.open("rb") as original, replacing(target) as file:
        shutil.copyfileobj(original, file)


def delete(files: Iterable[Path], spare: Collection[Path] = ()) -> None:
    """Windows refuses while a program has the file open, which is no reason to stop training."""
    spared = {file.absolute() for file in spare}
    for file in files:
        try:
            if not file.is_dir() and file.absolute() not in spared:
                file.unlink(missing_ok=True)
        except OSError as error:
            warn(f"Cannot delete the outdated {file}: {error.strerror}. Delete it once it is free.")


def _described(step: int, files: list[Path]) -> dict[str, Any]:
    return {
        "steps": step,
        "file_path": str(files[0]),
        "creation_time": files[0].stat().st_mtime,
        "auxillary_file_paths": [str(file) for file in files[1:]],  # ML-Agents' spelling
    }


def _write_text(path: Path, text: str) -> None:
    try:
        with replacing(path) as file:
            file.write(text.encode())
    except NotReplacedError as error:
        warn(str(error))


def _stamp(file: Path) -> str:
    return f"{file.name} is older than the numbered files while its time is {file.stat().st_mtime_ns}.\n"
