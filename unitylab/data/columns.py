"""Row operations on nested arrays: an array, or lists, dicts and dataclasses of arrays with equal length."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import itemgetter, methodcaller
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rows = Array | slice
T = TypeVar("T")
_STRIP = 1024


def as_float(sensor: Array) -> Array:
    """A sensor's values as float32. Images held as bytes read as 0 to 1."""
    return np.divide(sensor, 255, dtype=np.float32) if sensor.dtype == np.uint8 else sensor


def take(columns: T, rows: Rows) -> T:
    """The chosen rows of every array in `columns`."""
    numbered = isinstance(rows, np.ndarray) and rows.dtype.kind == "i"  # then `take` beats indexing
    return _mapped(columns, methodcaller("take", rows, 0) if numbered else itemgetter(rows))


def copied(columns: T) -> T:
    return _mapped(columns, np.ndarray.copy)


def _mapped(node: Any, change: Callable[[Array], Array]) -> Any:
    if isinstance(node, np.ndarray):
        return change(node)
    if isinstance(node, list):
        return _list_like(node, [_mapped(item, change) for item in node])
    if isinstance(node, dict):
        return {name: change(column) for name, column in node.items()}
    return _record_like(
        node, {name: _mapped(getattr(node, name), change) for name in node.__dataclass_fields__}
    )


def _record_like(example: Any, fields: dict[str, Any]) -> Any:
    """Without its `__init__`, whose checks these rows have passed already."""
    record = object.__new__(type(example))
    record.__dict__ = fields
    return record


def _list_like(example: Any, items: list[Any]) -> Any:
    """A list that knows more than its items, as `Observations` do, hands that on."""
    return items if type(example) is list else example.like(items)


def join(parts: Sequence[T], lengths: list[int] | None = None) -> T:
    """The rows of all `parts`, in order. A dict key that a part lacks, such as a term, reads as zero."""
    return _join(parts, lengths or [len(part) for part in parts])  # type: ignore[arg-type]


def _join(parts: Sequence[Any], lengths: list[int]) -> Any:
    first = parts[0]
    if isinstance(first, np.ndarray):
        # A camera's images may be bytes in some parts and floats in others.
        mixed = first.ndim == 4 and any(part.dtype != first.dtype for part in parts)
        return np.concatenate([as_float(part) for part in parts] if mixed else parts)
    if isinstance(first, list):
        return _list_like(first, [_join(items, lengths) for items in zip(*parts, strict=True)])
    if isinstance(first, dict) and all(part.keys() == first.keys() for part in parts):
        return {name: np.concatenate([part[name] for part in parts]) for name in first}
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
    return _record_like(
        first, {name: _join([getattr(part, name) for part in parts], lengths) for name in fields}
    )


def grown(array: Array, length: int, fill: float = 0) -> Array:
    """`array` with rows of `fill` added to reach `length`."""
    longer = np.zeros((length, *array.shape[1:]), array.dtype)  # takes no memory until it is written
    longer[: len(array)] = array
    if fill:
        longer[len(array) :] = fill
    return longer


def bytes_in(columns: Any) -> int:
    if isinstance(columns, np.ndarray):
        return columns.nbytes
    if isinstance(columns, list | dict):
        return sum(map(bytes_in, columns.values() if isinstance(columns, dict) else columns))
    return sum(bytes_in(getattr(columns, name)) for name in columns.__dataclass_fields__)


def resized(columns: T, length: int) -> T:
    """A copy of every array in `columns`, with blank rows added to reach `length`."""
    return _mapped(columns, lambda array: grown(array, length))


def lengthen(columns: Any, length: int) -> None:
    """As `resized`, but in place, so that no row is held twice. No view of the arrays may exist."""
    _mapped(columns, lambda array: array.resize((length, *array.shape[1:]), refcheck=False) or array)


def reorder(columns: Any, order: Array) -> None:
    """As `take` with a permutation, but in place: a strip of every row at a time."""

    def in_strips(array: Array) -> Array:
        table = array.reshape(len(array), -1)
        for start in range(0, table.shape[1], _STRIP):
            table[:, start : start + _STRIP] = table[order, start : start + _STRIP]
        return array

    _mapped(columns, in_strips)


def put(columns: Any, rows: Array, values: Any) -> None:
    """Overwrite the chosen rows of a dataclass of columns. As in `join`, missing keys read as zero."""
    _put(columns, rows, values, len(columns))


def _put(node: Any, rows: Array, new: Any, length: int) -> Any:
    if isinstance(node, np.ndarray):
        if node.dtype != new.dtype:
            node, new = as_float(node), as_float(new)
        node[rows] = new
    elif isinstance(node, list):
        node = _list_like(new, [_put(item, rows, more, length) for item, more in zip(node, new, strict=True)])
    elif isinstance(node, dict):
        node |= {name: grown(column[:0], length) for name, column in new.items() if name not in node}
        for name, column in node.items():
            column[rows] = new.get(name, 0)
    else:
        for name in node.__dataclass_fields__:
            setattr(node, name, _put(getattr(node, name), rows, getattr(new, name), length))
    return node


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


class Latest(Generic[T]):
    """The latest row of some columns for each agent slot.

    Often the same agents are written, read and written again. Their rows then pass through as they are, so
    nobody may change what is given to `put` or what `take` returns.
    """

    def __init__(self) -> None:
        self._table: Any = None
        self._rows = 0
        self._newest: tuple[Array, T] | None = None  # not in the table yet
        self._newest_slots = b""
        self._in_order = 0  # its length, if its slots are 0, 1, 2…

    def put(self, slots: Array, columns: T) -> None:
        if (key := slots.tobytes()) != self._newest_slots:
            self._file_newest()
            self._newest_slots, self._in_order = key, len(slots) * (key == np.arange(len(slots)).tobytes())
        self._newest = slots, columns

    def take(self, slots: Array) -> T:
        """Every slot must have been `put`."""
        if self._newest and slots.tobytes() == self._newest_slots:
            return self._newest[1]
        if self._newest and max(slots.tolist(), default=0) < self._in_order:
            return take(self._newest[1], slots)
        self._file_newest()
        return take(self._table, slots)

    def _file_newest(self) -> None:
        if self._newest is None:
            return
        (slots, columns), self._newest = self._newest, None
        if (needed := max(slots.tolist(), default=0) + 1) > self._rows:
            self._rows = max(needed, 2 * self._rows)
            so_far = take(columns, slots[:0]) if self._table is None else self._table
            self._table = resized(so_far, self._rows)
        self._table = _put(self._table, slots, columns, self._rows)
