"""A batch of actions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unitylab.data.columns import Array
from unitylab.data.errors import ActionError


@dataclass(init=False, repr=False, eq=False)
class ActionTuple:
    """One row per agent: `continuous` is float32 (agents, size), `discrete` is int32 (agents, branches)."""

    continuous: Array
    discrete: Array

    def __init__(self, continuous: ArrayLike | None = None, discrete: ArrayLike | None = None) -> None:
        floats = None if continuous is None else _numbers(continuous).astype(np.float32, copy=False)
        options = None if discrete is None else _options(discrete)
        given = floats if floats is not None else options
        rows = 0 if given is None else len(given)
        self.continuous = np.zeros((rows, 0), np.float32) if floats is None else floats
        self.discrete = np.zeros((rows, 0), np.int32) if options is None else options

    def add_continuous(self, continuous: ArrayLike) -> None:
        self.__init__(continuous, _unless_absent(self.discrete))  # type: ignore[misc]

    def add_discrete(self, discrete: ArrayLike) -> None:
        self.__init__(_unless_absent(self.continuous), discrete)  # type: ignore[misc]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """(agents, parts): the continuous values, then each branch's option."""
        if not self.continuous.shape[1]:
            return self.discrete.astype(dtype or np.int64)
        return np.concatenate([self.continuous, self.discrete], axis=1).astype(dtype or np.float32)

    def __len__(self) -> int:
        return len(self.continuous)

    def __repr__(self) -> str:
        halves = [f"{name}={half!r}" for name, half in vars(self).items() if _unless_absent(half) is not None]
        return f"ActionTuple({', '.join(halves)})"


def _unless_absent(half: Array) -> Array | None:
    return None if half.shape[1:] == (0,) else half


def _numbers(values: ArrayLike) -> Array:
    try:
        array = values if type(values) is np.ndarray and values.ndim else np.atleast_1d(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ActionError(f"Actions must form an array with one row per agent: {error}") from error
    if array.dtype.kind not in "biuf":
        raise ActionError(f"Actions must be numbers, with one row per agent, not {values!r:.80}.")
    return array


def _options(values: ArrayLike) -> Array:
    array = _numbers(values)
    if array.dtype == np.int32:
        return array
    with np.errstate(invalid="ignore"):
        options = array.astype(np.int32)
    changed = options != array
    if changed.any():
        raise ActionError(f"A discrete action is the number of an option (0, 1, …), not {array[changed][0]}.")
    return options
