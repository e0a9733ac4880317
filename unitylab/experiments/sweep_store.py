"""Finished runs on disk: JSON for the history, and an ordinary save for the model. Neither holds code."""

from __future__ import annotations

import hashlib
import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from unitylab.data.errors import FileFormatError, warn
from unitylab.data.files import replacing
from unitylab.data.history import History, Mark
from unitylab.experiments.sweep_inputs import unchanged
from unitylab.experiments.sweep_results import Run, described
from unitylab.experiments.workers import Outcome

VERSION = 1
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


@dataclass(frozen=True)
class Shelf:
    """Where one seed of one setting is kept."""

    folder: Path
    seed: int
    setting: dict[str, Any]
    label: str

    @property
    def file(self) -> Path:
        return self.folder / f"seed-{self.seed}.json"

    def find(self, file_hashes: dict[str, str | None]) -> Run | None:
        """The kept run, unless a file that it read has changed."""
        if not self.file.is_file():
            return None
        try:
            entry = json.loads(self.file.read_bytes())
            if entry["version"] > VERSION:
                raise FileFormatError(
                    f"{self.file} has format version {entry['version']}. "
                    "Upgrade unitylab to open it, or give the sweep another folder=."
                )
            return replace(self._run(entry), kept=True) if unchanged(entry["inputs"], file_hashes) else None
        except _DAMAGE as error:
            warn(f"{self.file} is damaged ({error!r:.100}), so that run is repeated.")
            return None

    def prepare(self) -> Path:
        """Finds out before the training whether the folder can be written. Returns the path of the log."""
        log = self.file.with_suffix(".log")
        with replacing(log):
            return log

    def keep(self, outcome: Outcome) -> Run:
        """A failure leaves nothing but its log, so the next call tries again."""
        if outcome.error:
            return Run(self.seed, self.setting, self.label, error=outcome.error, traceback=outcome.traceback)
        model = None
        if outcome.model:  # named by its content, so that no history is ever paired with another run's model
            model = f"seed-{self.seed}-{hashlib.sha256(outcome.model).hexdigest()[:12]}.ul"
            with replacing(self.folder / model) as file:
                file.write(outcome.model)
        entry = {
            "version": VERSION,
            "seed": self.seed,
            "setting": {name: described(value) for name, value in self.setting.items()},  # for people
            "seconds": outcome.seconds,
            "model": model,
            "inputs": outcome.inputs,
            "marks": [[mark.steps, mark.kind, mark.text] for mark in outcome.marks],
            "records": [{name: _as_json(value) for name, value in one.items()} for one in outcome.records],
        }
        with replacing(self.file) as file:
            file.write(json.dumps(entry, allow_nan=False).encode())
        return self._run(entry)

    def _run(self, entry: dict[str, Any]) -> Run:
        history = History()
        history.records = [{name: float(value) for name, value in one.items()} for one in entry["records"]]
        history.marks = [Mark(int(steps), str(kind), str(text)) for steps, kind, text in entry["marks"]]
        model = self.folder / Path(entry["model"]).name if entry["model"] else None
        return Run(self.seed, self.setting, self.label, history, model, float(entry["seconds"]))


def _as_json(value: float) -> float | str:
    """JSON has no NaN or infinity, so they become the text that `float` reads back."""
    return value if math.isfinite(value) else str(value)
