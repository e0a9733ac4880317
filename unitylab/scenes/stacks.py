"""A sensor that holds its last few frames, like Unity's stacked observations."""

from __future__ import annotations

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.specs import ObservationSpec


class Stack:
    """`values` has a row for each agent: the sensor's frames side by side, oldest first."""

    def __init__(self, agents: int, sensor: ObservationSpec) -> None:
        self.values: Array = np.zeros((agents, *sensor.shape), np.float32)
        self._width = sensor.shape[-1] // sensor.stack

    def restart(self, agents: Array, frames: Array) -> None:
        """Begin an episode for `agents`: zeros, then their first `frames`."""
        self.values[agents] = 0
        self.values[agents, -self._width :] = frames

    def push(self, frames: Array) -> None:
        """Add a frame for every agent, dropping its oldest."""
        self.values = np.concatenate([self.values[:, self._width :], frames], axis=1, dtype=np.float32)
