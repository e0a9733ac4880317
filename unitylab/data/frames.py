"""What agents saw, one row per agent or per moment."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from unitylab.data.columns import Array, as_float
from unitylab.data.observations import Observations, specs_of


def as_stored(sensor: ArrayLike, copy: bool = False) -> Array:
    """A batch of one sensor as it is kept: 8-bit images stay bytes, all else is float32."""
    array = np.asarray(sensor)
    kind = np.uint8 if array.ndim == 4 and array.dtype == np.uint8 else np.float32
    return array.astype(kind, "C" if copy else "K", copy=copy)


@dataclass(eq=False)
class Frames:
    sensors: list[Array]  # as stored; `Observations` where their names are known
    mask: Array  # (rows, options of all branches), true where forbidden
    snapshot: dict[str, Array] = field(default_factory=dict)  # a scene's own state, for drawing it later

    def __len__(self) -> int:
        return len(self.mask)

    def floats(self) -> Observations:
        return Observations(map(as_float, self.sensors), specs_of(self.sensors))
