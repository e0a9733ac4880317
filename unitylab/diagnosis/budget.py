"""The steps and seconds that an audit or a repair may spend, behind one progress bar."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

from unitylab._display import Progress, progress
from unitylab.data.errors import UsageError, whole_number
from unitylab.data.samplers import is_finite_number


class Budget:
    """Whoever gives `steps` alone wants them all, however long they take."""

    def __init__(self, steps: int | None, seconds: float | None, usual: tuple[int, float]) -> None:
        if seconds is not None and not (is_finite_number(seconds) and seconds > 0):
            raise UsageError(f"seconds must be a positive number, not {seconds!r:.80}.")
        self.steps = usual[0] if steps is None else whole_number("steps", steps)
        self.seconds = seconds or (usual[1] if steps is None else math.inf)
        self.spent, self.ran_out_of_time = 0, False
        self._limit, self._is_usual = self.steps, steps is None
        self._started = time.monotonic()
        self._bar: Progress | None = None

    def progress(self, title: str) -> Progress:
        self._bar, self._started = progress(title, self.steps, "steps"), time.monotonic()
        return self._bar

    @property
    def left(self) -> int:
        return self._limit - self.spent

    def draw_on_reserve(self) -> None:
        """As many steps again, in the same time. A limit that the user set stays as it is."""
        self._limit = self.steps * (2 if self._is_usual else 1)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def spend(self, steps: int) -> None:
        self.spent += steps
        if self._bar:
            self._bar.update(min(max(self.spent, self.steps * self.elapsed / self.seconds), self.steps))

    def clock_for(self, steps: float) -> Callable[[], bool]:
        """Tells whether work of this size, begun now, still has time. Few runs use all their steps."""
        until = self.elapsed + (self.seconds - self.elapsed) * min(1, 2 * max(steps, 1) / max(self.left, 1))

        def has_time() -> bool:
            in_time = self.elapsed < until
            self.ran_out_of_time |= not in_time
            return in_time

        return has_time

    def in_words(self) -> str:
        spent = f"{self.spent:,} steps in {self.elapsed:,.0f} s"
        if not self.ran_out_of_time:
            return spent
        return (
            f"{spent}, of the {self._limit:,} that it wanted. At this pace, all of them take about "
            f"seconds={math.ceil(self._limit * self.elapsed / max(self.spent, 1) / 10) * 10}"
        )


class Silent:
    """In the place of a rollout's or a training's own progress."""

    def __init__(self, *about: Any) -> None:
        pass

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, trace: object) -> None:
        pass

    def update(self, done: float, real_time: bool = False) -> None:
        pass
