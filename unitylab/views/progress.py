"""Shows long work."""

from __future__ import annotations

from typing import Any

from tqdm import tqdm


class TerminalProgress:
    def __init__(self, title: str, total: int, unit: str) -> None:
        self._bar = tqdm(desc=title, total=total, unit=f" {unit}", delay=1)

    def __enter__(self) -> TerminalProgress:
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.close()

    def update(self, done: float, real_time: bool = False) -> None:
        self._bar.update(done - self._bar.n)


def open_progress(title: str, total: int, unit: str, history: Any) -> TerminalProgress:
    return TerminalProgress(title, total, unit)
