"""Environment parameters that are drawn afresh for each episode."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.errors import UsageError


@dataclass(frozen=True)
class Uniform:
    """Any value from `min_value` to `max_value`."""

    min_value: float
    max_value: float

    def __post_init__(self) -> None:
        _require_interval(self.min_value, self.max_value)

    def quantile(self, fractions: Array) -> Array:
        """The values that uniform `fractions` between 0 and 1 stand for."""
        return self.min_value + (self.max_value - self.min_value) * fractions


@dataclass(frozen=True)
class Gaussian:
    """A normal distribution."""

    mean: float
    st_dev: float

    def __post_init__(self) -> None:
        if not (is_finite_number(self.mean) and is_finite_number(self.st_dev) and self.st_dev >= 0):
            raise UsageError(f"{self} needs a finite mean, and an st_dev that is not negative.")

    def quantile(self, fractions: Array) -> Array:
        return self.mean + self.st_dev * np.array([NormalDist().inv_cdf(value) for value in fractions])


@dataclass(frozen=True)
class MultiRange:
    """Any value from several (min, max) intervals, each picked in proportion to its width."""

    intervals: Sequence[tuple[float, float]]

    def __post_init__(self) -> None:
        shape = np.array(self.intervals, object).shape
        if len(shape) != 2 or shape[1] != 2:
            raise UsageError(
                f"MultiRange takes a list of pairs, such as [(1, 2), (5, 6)], not {self.intervals!r}."
            )
        object.__setattr__(self, "intervals", tuple((low, high) for low, high in self.intervals))
        for interval in self.intervals:
            _require_interval(*interval)

    def quantile(self, fractions: Array) -> Array:
        lows, highs = np.array(self.intervals, float).T
        shares = highs - lows if (highs > lows).any() else np.ones(len(lows))
        ends = np.cumsum(shares)
        position = fractions * ends[-1]
        chosen = np.searchsorted(ends, position)
        return np.maximum(lows[chosen], highs[chosen] - (ends[chosen] - position))


Sampler = Uniform | Gaussian | MultiRange
Config = Mapping[str, float | Sampler]


def is_finite_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and math.isfinite(value)


def checked_config(config: Config | None) -> dict[str, float | Sampler]:
    if config is None:
        return {}
    if not isinstance(config, Mapping):
        raise UsageError(f"config must be a dict of parameters, such as {{'gravity': 5}}, not {config!r}.")
    for name, value in config.items():
        if not isinstance(name, str) or not (isinstance(value, Sampler) or is_finite_number(value)):
            raise UsageError(
                f"Parameter {name!r} must be a finite number, ul.Uniform, ul.Gaussian or ul.MultiRange, "
                f"not {value!r}."
            )
    return {name: value if isinstance(value, Sampler) else float(value) for name, value in config.items()}


def _require_interval(low: float, high: float) -> None:
    if not (is_finite_number(low) and is_finite_number(high) and low <= high):
        raise UsageError(
            f"An interval needs two finite numbers, the smaller first, not {low!r} and {high!r}."
        )
