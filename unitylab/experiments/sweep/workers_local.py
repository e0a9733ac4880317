"""Runs in processes on this machine.

Each is a new interpreter. A fork would copy the locks of torch's and gRPC's threads, and multiprocessing's
"spawn" would run the user's script again.
"""

from __future__ import annotations

import os
import pickle
import sys
import tempfile
import time
from collections import deque
from collections.abc import Generator, Mapping
from pathlib import Path

from unitylab.experiments.sweep.workers import POLL_SECONDS, WORKER_VARIABLES, Outcome, Task
from unitylab.unity.process import Process, tail

_PROGRAM = (
    "import sys; files, sys.path[:], sys.argv[1:] = sys.argv[1:3], sys.argv[3:], []; "
    "from unitylab.experiments.sweep.workers import main; main(*files)"
)
_SECONDS_TO_EXIT = 5.0


def perform(tasks: Mapping[int, Task], workers: int | None) -> Generator[dict[int, Outcome], None, None]:
    """Yields, many times a second, whatever has ended since. Closing it ends every process."""
    waiting, most = deque(tasks), workers or _cores()
    running: dict[int, _Worker] = {}
    with tempfile.TemporaryDirectory(prefix="unitylab-sweep-") as folder:
        try:
            while waiting or running:
                while waiting and len(running) < most:
                    number = waiting.popleft()
                    running[number] = _Worker(tasks[number], Path(folder, str(number)))
                time.sleep(POLL_SECONDS)
                ended = {number: outcome for number, one in running.items() if (outcome := one.outcome())}
                yield ended
                for number in ended:
                    running[number].dismiss(_SECONDS_TO_EXIT)
                    del running[number]
        finally:
            for worker in running.values():
                worker.dismiss(0)


class _Worker:
    def __init__(self, task: Task, stem: Path) -> None:
        self._task_file, self._outcome_file = stem.with_suffix(".task"), stem.with_suffix(".outcome")
        self._task_file.write_bytes(pickle.dumps(task))
        task.log.unlink(missing_ok=True)
        arguments = map(str, [self._task_file, self._outcome_file, *sys.path])
        self._process = Process(
            [sys.executable, "-u", "-X", "faulthandler", "-c", _PROGRAM, *arguments],
            task.log,
            env={**os.environ, **WORKER_VARIABLES},
        )

    def outcome(self) -> Outcome | None:
        """None while it runs."""
        code = self._process.exit_code()
        if self._outcome_file.exists():
            return pickle.loads(self._outcome_file.read_bytes())
        if code is None:
            return None
        how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
        advice = " If memory ran out, use fewer workers." if code == -9 else ""
        error = f"The run's process {how}.{advice}"
        return Outcome(error=error, traceback=f"{tail(self._process.console)}\n{error}".strip())

    def dismiss(self, grace_seconds: float) -> None:
        self._process.stop(grace_seconds)
        self._task_file.unlink(missing_ok=True)
        self._outcome_file.unlink(missing_ok=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
