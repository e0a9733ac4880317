"""Row operations on nested arrays: an array, or lists, dicts and dataclasses of arrays with equal length."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rows = Array | slice
T = TypeVar("T")


def as_float(sensor: Array) -> Array:
    """A sensor's values as float32. Images held as bytes read as 0 to 1."""
    return np.divide(sensor, 255, dtype=np.float32) if sensor.dtype == np.uint8 else sensor


def take(columns: T, rows: Rows) -> T:
    """The chosen rows of every array in `columns`."""
    node: Any = columns
    if isinstance(node, np.ndarray):
        return node[rows]  # type: ignore[return-value]
    if isinstance(node, list):
        return [take(item, rows) for item in node]  # type: ignore[return-value]
    if isinstance(node, dict):
        return {name: take(item, rows) for name, item in node.items()}  # type: ignore[return-value]
    return type(node)(**{name: take(getattr(node, name), rows) for name in node.__dataclass_fields__})


def join(parts: Sequence[T]) -> T:
    """The rows of all `parts`, in order. A dict key that a part lacks, such as a term, reads as zero."""
    return _join(parts, [len(part) for part in parts])  # type: ignore[arg-type]


def _join(parts: Sequence[Any], lengths: list[int]) -> Any:
    first = parts[0]
    if isinstance(first, np.ndarray):
        mixed = any(part.dtype != first.dtype for part in parts)
        return np.concatenate([as_float(part) for part in parts] if mixed else parts)
    if isinstance(first, list):
        return [_join(items, lengths) for items in zip(*parts, strict=True)]
    if isinstance(first, dict):
        examples = {name: column for part in parts for name, column in part.items()}
        return {
            name: np.concatenate(
                [
                    part[name] if name in part else np.zeros((length, *like.shape[1:]), like.dtype)
                    for part, length in zip(parts, lengths, strict=True)
                ]
            )
            for name, like in examples.items()
        }
    fields = first.__dataclass_fields__
    return type(first)(**{name: _join([getattr(part, name) for part in parts], lengths) for name in fields})


def grown(array: Array, length: int, fill: float = 0) -> Array:
    """`array` with rows of `fill` added to reach `length`."""
    added = np.full((length - len(array), *array.shape[1:]), fill, array.dtype)
    return np.concatenate([array, added])


class PerSlot:
    """An array with a row for each agent slot, which grows as agents appear."""

    def __init__(self, shape: tuple[int, ...] = (), dtype: Any = np.float32, fill: float = 0) -> None:
        self._fill = fill
        self._rows: Array = np.zeros((0, *shape), dtype)

    def __getitem__(self, slots: Array) -> Array:
        try:
            return self._rows[slots]
        except IndexError:
            self._make_room(slots)
            return self._rows[slots]

    def __setitem__(self, slots: Array, values: Array | float) -> None:
        try:
            self._rows[slots] = values
        except IndexError:
            self._make_room(slots)
            self._rows[slots] = values

    def rows(self) -> Array:
        return self._rows

    def clear(self) -> None:
        self._rows[:] = self._fill

    def _make_room(self, slots: Array) -> None:
        self._rows = grown(self._rows, max(2 * len(self._rows), int(slots.max()) + 1), self._fill)
