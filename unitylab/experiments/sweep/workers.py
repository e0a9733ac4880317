"""One run of a sweep, as the process that performs it sees it."""

from __future__ import annotations

import os
import pickle
import tempfile
import time
import traceback
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from unitylab.data.errors import UnityLabError, UnityLabWarning, UsageError, warn
from unitylab.data.files import replacing
from unitylab.data.history import History, Mark
from unitylab.envs.environment import close_all

_IN_A_RUN = "UNITYLAB_SWEEP_RUN"
POLL_SECONDS = 0.05
# Set before a worker starts, as the libraries read them while they load.
WORKER_VARIABLES = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")},
    "MPLBACKEND": "agg",
    _IN_A_RUN: "1",
}


@dataclass(frozen=True)
class Task:
    function: bytes
    setting: bytes
    seed: int
    log: Path


@dataclass
class Outcome:
    records: list[dict[str, float]] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    logged: list[str] = field(default_factory=list)
    model: bytes | None = None
    seconds: float = 0.0
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    traceback: str | None = None


def inside_a_run() -> bool:
    return _IN_A_RUN in os.environ


def perform_one(task: Task) -> Outcome:
    """Needs a process of its own, which ends afterwards."""
    outcome, started = Outcome(), time.monotonic()
    show = warnings.showwarning

    def relay(message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
        if issubclass(category, UnityLabWarning):
            outcome.warnings.append(str(message))
        show(message, category, *place, **more)

    warnings.showwarning = relay
    try:
        _record(pickle.loads(task.function)(seed=task.seed, **pickle.loads(task.setting)), outcome)
    except BaseException as error:  # sys.exit() is a failure too
        outcome.error = f"{type(error).__name__}: {error}"
        frames = error.__traceback__ and error.__traceback__.tb_next  # from the user's function on
        outcome.traceback = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    finally:
        close_all()
    outcome.seconds = time.monotonic() - started
    return outcome


def _record(result: Any, outcome: Outcome) -> None:
    history = getattr(result, "history", result)
    if not isinstance(history, History):
        raise UsageError(f"The function returned {result!r:.80}. End it with `return model`, or a History.")
    outcome.records = [{str(name): float(value) for name, value in record.items()} for record in history]
    outcome.marks = [Mark(int(mark.steps), str(mark.kind), str(mark.text)) for mark in history.marks]
    outcome.logged = [str(name) for name in history.logged]
    if hasattr(result, "save"):
        with tempfile.TemporaryDirectory() as folder:
            try:
                result.save(Path(folder, "model"))
                outcome.model = Path(folder, "model").read_bytes()
            except UnityLabError as error:
                warn(f"The model could not be saved, so only its history is kept. {error}")


def main(task_file: str, outcome_file: str) -> None:
    """What a local worker runs. Both files are in a temporary folder that only this user can open."""
    outcome = perform_one(pickle.loads(Path(task_file).read_bytes()))
    with replacing(outcome_file) as file:
        pickle.dump(outcome, file)
