"""Tells the cost of our adapter from the scene's physics, which every trainer has to pay for."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from unitylab.scenes.registry import scene_named
from unitylab.scenes.scene import Scene


@dataclass(frozen=True)
class Lap:
    """One stretch of training, which ends with an update."""

    steps: int
    seconds: float
    adapter_seconds: float = 0.0

    @property
    def speed(self) -> float:
        return self.steps / self.seconds


class Trainer(Protocol):
    def lap(self) -> Lap: ...

    def export_onnx(self, path: Path) -> None: ...


class Meter:
    """Adds up the time inside an adapter, less the time inside its scene."""

    def __init__(self) -> None:
        self._seconds = 0.0

    def adapter(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return self._counting(function, +1)

    def scene(self, name: str) -> type[Scene]:
        scene = scene_named(name)
        physics = ("reset", "step", "observe", "masks")
        return type(scene.__name__, (scene,), {m: self._counting(getattr(scene, m), -1) for m in physics})

    def take(self) -> float:
        """The seconds since the last call."""
        seconds, self._seconds = self._seconds, 0.0
        return seconds

    def _counting(self, function: Callable[..., Any], sign: int) -> Callable[..., Any]:
        def counted(*arguments: Any) -> Any:
            started, before = time.perf_counter(), self._seconds
            result = function(*arguments)
            inside = self._seconds if sign > 0 else before  # a scene's methods may call each other
            self._seconds = inside + sign * (time.perf_counter() - started)
            return result

        return counted
