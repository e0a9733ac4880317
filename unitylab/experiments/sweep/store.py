"""Finished runs on disk: JSON for the history, and an ordinary save for the model. Neither holds code."""

from __future__ import annotations

import hashlib
import itertools
import json
import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from unitylab.data.errors import FileFormatError, warn
from unitylab.data.files import replacing
from unitylab.data.history import History, Mark
from unitylab.experiments.sweep.arguments import Setting
from unitylab.experiments.sweep.results import Run, described, labels_of
from unitylab.experiments.sweep.version1 import match_settings, migrated
from unitylab.experiments.sweep.workers import Outcome

VERSION = 2
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


@dataclass(frozen=True)
class Plan:
    """The runs that one call asks for."""

    function: str
    settings: list[Setting]
    keys: list[str]
    seeds: list[int]

    @cached_property
    def runs(self) -> list[tuple[int, int]]:
        """For each, the position of its setting, and its seed."""
        return list(itertools.product(range(len(self.settings)), self.seeds))

    @cached_property
    def labels(self) -> list[str]:
        return labels_of(self.settings)


class RunStore:
    """One sweep's folder. A run is in `<key of the setting>/seed-<seed>.json`."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self.plan = folder, plan
        self._older = match_settings(folder, plan.settings, plan.keys)
        self.matched_by_words = [match.words for match in self._older.values() if match.words]
        self.functions: set[str] = set()  # that made the runs found so far

    def holds_runs(self) -> bool:
        return any(self.folder.glob("*/seed-*.json"))

    def count(self) -> int:
        """How many of the plan's runs are here."""
        return sum(self._finished(index, seed) is not None for index, seed in self.plan.runs)

    def find(self, index: int, seed: int) -> Run | None:
        if (file := self._finished(index, seed)) is None:
            return None
        try:
            return self._read(index, seed, file)
        except OSError as error:
            raise FileFormatError(f"Cannot use {file}: {error.strerror}. Give another folder=.") from error

    def _read(self, index: int, seed: int, file: Path) -> Run | None:
        content = file.read_bytes()
        try:
            entry = json.loads(content)
            if entry["version"] > VERSION:
                raise FileFormatError(
                    f"{file} has format version {entry['version']}. "
                    "Upgrade unitylab to open it, or give the sweep another folder=."
                )
            if entry["version"] == 1:
                entry = migrated(entry, self.folder)
            run = self._run(index, seed, file.parent, entry)
            self.functions.add(str(entry["function"] or self.plan.function))
        except _DAMAGE as error:
            aside = file.replace(file.with_name(f"{file.stem}-{_short_hash(content)}.damaged"))
            warn(f"{file} is damaged ({error!r:.100}), so that run is repeated. It is now {aside.name}.")
            return None
        return replace(run, kept=True)

    def prepare(self, index: int, seed: int) -> Path:
        """Finds out before the training whether the folder can be written. Returns the path of the log."""
        log = self._file(index, seed).with_suffix(".log")
        with replacing(log):
            return log

    def keep(self, index: int, seed: int, outcome: Outcome) -> Run:
        """A failure leaves nothing but its log, so going on with the folder tries it again."""
        setting, file = self.plan.settings[index], self._file(index, seed)
        if outcome.error:
            return Run(
                seed, setting, self.plan.labels[index], error=outcome.error, traceback=outcome.traceback
            )
        model = None
        if outcome.model:  # named by its content, so that no history is ever paired with another run's model
            model = f"seed-{seed}-{_short_hash(outcome.model)}.ul"
            with replacing(file.parent / model) as draft:
                draft.write(outcome.model)
        entry = {
            "version": VERSION,
            "function": self.plan.function,
            "seed": seed,
            "setting": {name: described(value) for name, value in setting.items()},  # for people
            "seconds": outcome.seconds,
            "model": model,
            "marks": [[mark.steps, mark.kind, mark.text] for mark in outcome.marks],
            "logged": outcome.logged,
            "records": [{name: _as_json(value) for name, value in one.items()} for one in outcome.records],
        }
        with replacing(file) as draft:
            draft.write(json.dumps(entry, allow_nan=False).encode())
        return self._run(index, seed, file.parent, entry)

    def _file(self, index: int, seed: int) -> Path:
        return self.folder / self.plan.keys[index] / f"seed-{seed}.json"

    def _finished(self, index: int, seed: int) -> Path | None:
        files = [self._file(index, seed)]
        if index in self._older:
            files.append(self._older[index].folder / files[0].name)
        return next(filter(Path.is_file, files), None)

    def _run(self, index: int, seed: int, folder: Path, entry: dict[str, Any]) -> Run:
        history = History()
        history.records = [{name: float(value) for name, value in one.items()} for one in entry["records"]]
        history.marks = [Mark(int(steps), str(kind), str(text)) for steps, kind, text in entry["marks"]]
        history.logged = [str(name) for name in entry.get("logged", [])]
        model = folder / Path(entry["model"]).name if entry["model"] else None
        setting, label = self.plan.settings[index], self.plan.labels[index]
        return Run(seed, setting, label, history, model, float(entry["seconds"]))


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _as_json(value: float) -> float | str:
    """JSON has no NaN or infinity, so they become the text that `float` reads back."""
    return value if math.isfinite(value) else str(value)
