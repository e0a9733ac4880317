"""Long work is written once, as a generator, and run either in the cell or in the background.

A job yields wherever it can stop cleanly. What it yields is the number of seconds it wants to wait.
"""

from __future__ import annotations

import contextlib
import signal
import threading
import time
from collections.abc import Generator
from types import FrameType
from typing import TypeVar

T = TypeVar("T")
Job = Generator[float, None, T]

_LONGEST_SLEEP = 0.05  # an interrupt is noticed between sleeps


def run(job: Job[T]) -> T:
    """Run a job to its end. Interrupt stops it at its next yield; a second one stops it at once."""
    with DeferredInterrupt() as interrupt, contextlib.closing(job):
        while not interrupt.pending:
            try:
                wait = next(job)
            except StopIteration as end:
                return end.value
            while wait > 0 and not interrupt.pending:
                time.sleep(min(wait, _LONGEST_SLEEP))
                wait -= _LONGEST_SLEEP
    raise KeyboardInterrupt  # reached only under a handler of the user's that does not raise


class DeferredInterrupt:
    """Holds back the first interrupt until the block ends."""

    def __enter__(self) -> DeferredInterrupt:
        self.pending = False
        handler = signal.getsignal(signal.SIGINT)
        can_defer = callable(handler) and threading.current_thread() is threading.main_thread()
        self._handler = handler if can_defer else None
        if can_defer:
            signal.signal(signal.SIGINT, self._note)
        return self

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self.pending:
            raise KeyboardInterrupt
        self.pending = True

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: object) -> None:
        if callable(self._handler):
            signal.signal(signal.SIGINT, self._handler)
            if self.pending and kind is None:
                self._handler(signal.SIGINT, None)
