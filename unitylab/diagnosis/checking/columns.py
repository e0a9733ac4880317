"""Observations as one table of numbers, with a name for each column."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from unitylab.data.columns import Array, as_float
from unitylab.data.labels import labelled
from unitylab.data.specs import BehaviorSpec, ObservationSpec
from unitylab.data.value_names import value_label

_WIDEST = 256  # values in a frame, beyond which a sensor is summed up as a camera is
_PATCHES, _MIXTURES = 4, 4  # along each side of an image; and for any sensor that is summed up
_ROWS_AT_A_TIME = 512


class Sensor(NamedTuple):
    spec: ObservationSpec
    title: str
    kind: str  # "values", "rays", or "bulk" for one whose columns only sum it up
    columns: range

    def value_title(self, column: int) -> str:
        if self.kind == "bulk":
            return self.title
        index = self.spec.shape[0] - (self.columns.stop - column)  # in the newest frame
        label, place = value_label(self.spec, [index]), f"value {column - self.columns.start} of {self.title}"
        return f"{label!r} ({place})" if label and not label.startswith("[") else place


def tabulate(spec: BehaviorSpec, observed: list[Array]) -> tuple[Array, list[Sensor]]:
    """Of a stack, only the newest frame is kept."""
    blocks, sensors = [np.zeros((len(observed[0]) if observed else 0, 0), np.float32)], list[Sensor]()
    for index, (sensor, values) in enumerate(zip(labelled(spec).observation_specs, observed, strict=True)):
        if sensor.reward_term or not values[0].size:
            continue
        newest = values if len(sensor.shape) == 2 else values[:, -(sensor.shape[0] // sensor.stack) :]
        is_bulk = newest.ndim > 2 or newest.shape[1] > _WIDEST
        is_rays = bool(sensor.ray_angles) or "RayPerception" in sensor.name
        start = sum(block.shape[1] for block in blocks)
        blocks.append(_summed_up(newest) if is_bulk else newest)
        sensors.append(
            Sensor(
                sensor,
                f"sensor {sensor.name or index!r}",
                "bulk" if is_bulk else "rays" if is_rays else "values",
                range(start, start + blocks[-1].shape[1]),
            )
        )
    return np.hstack(blocks), sensors


def _summed_up(values: Array) -> Array:
    """Random mixtures change whenever any value does. An image's patches also say where."""
    weights = np.random.default_rng(0).random((_MIXTURES, values[0].size), np.float32) / values[0].size
    parts = []
    for start in range(0, len(values), _ROWS_AT_A_TIME):
        part = as_float(values[start : start + _ROWS_AT_A_TIME])
        # Not a matrix product, whose rounding may differ between equal rows.
        mixtures = np.einsum("rv,mv->rm", part.reshape(len(part), -1), weights)
        if part.ndim == 4:
            for axis in (2, 3):
                edges = np.unique(np.arange(_PATCHES) * part.shape[axis] // _PATCHES)
                part = np.add.reduceat(part, edges, axis) / part.shape[axis]
        parts.append(np.hstack([mixtures, part.reshape(len(part), -1)[:, : _WIDEST // 2]]))
    return np.concatenate(parts)
