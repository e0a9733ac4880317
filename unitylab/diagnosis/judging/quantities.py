"""Numbers that can be read off an episode. Those in its observations have a name, and code to read them."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.episodes import Episode
from unitylab.data.specs import BehaviorSpec
from unitylab.data.transitions import Transitions
from unitylab.data.value_names import value_label

_WIDEST = 64  # a longer sensor holds rays or a grid, whose single values say little
_LEAST_FIT = 0.9


@dataclass(frozen=True)
class Quantity:
    name: str
    code: str  # with {obs} for a list of sensors. It is made of numbers and our own words alone

    def of(self, obs: Sequence[Array]) -> Array:
        return np.asarray(evaluated(self.code.format(obs="obs"), obs=obs), float)

    @property
    def before(self) -> str:
        return self.code.format(obs="t.obs")

    @property
    def after(self) -> str:
        return self.code.format(obs="t.next_obs")


def evaluated(code: str, **names: Any) -> Any:
    """Running the very code that is shown keeps the two from drifting apart."""
    return eval(_compiled(code), names)


@functools.lru_cache(maxsize=1024)
def _compiled(code: str) -> CodeType:
    return compile(code, "<reward>", "eval")


def values_in(episodes: Sequence[Episode]) -> list[Quantity]:
    """Each value of the vector sensors. A one-hot sensor counts as one number, the place of its 1."""
    return list(_values(episodes[0].spec, episodes, derived=False))


def quantities_in(episodes: Sequence[Episode]) -> list[Quantity]:
    """The values, and then sizes and distances, which games often pay by."""
    return values_in(episodes) + list(_values(episodes[0].spec, episodes, derived=True))


def is_clock(changes: Array) -> Array:
    """For each column of step-to-step changes: whether it runs on evenly, whatever is done."""
    return np.asarray(changes.std(0) < 0.05 * abs(changes.mean(0)))


def without_clocks(episodes: Sequence[Episode]) -> list[Quantity]:
    return [
        value
        for value in values_in(episodes)
        if not is_clock(np.concatenate([np.diff(value.of(episode.raw_obs)) for episode in episodes]))
    ]


def path_of(episode: Episode, values: Sequence[Quantity]) -> Array:
    """(steps + 1, values)"""
    return np.array([value.of(episode.raw_obs) for value in values]).reshape(-1, len(episode) + 1).T


def payments(episode: Episode, term: str) -> Array:
    return episode.terms.get(term, np.zeros(len(episode)))


def mean_pay(episodes: Sequence[Episode], term: str) -> float:
    return float(np.mean([payments(episode, term).sum() for episode in episodes]))


def traits_of(episode: Episode, values: Sequence[Quantity]) -> list[float]:
    """A few numbers that sum an episode up: how it ends, its length, and each value's mean and last."""
    paths = [value.of(episode.raw_obs) for value in values]
    return [
        episode.terminated,
        np.log(len(episode)),
        *(one for path in paths for one in (path.mean(), path[-1])),
    ]


def _values(spec: BehaviorSpec, episodes: Sequence[Episode], derived: bool) -> Iterator[Quantity]:
    for index, sensor in enumerate(spec.observation_specs):
        if len(sensor.shape) != 1 or sensor.reward_term:
            continue
        seen, code = np.concatenate([episode.raw_obs[index] for episode in episodes]), f"{{obs}}[{index}]"
        if sensor.shape[0] > 2 and np.isin(seen, (0, 1)).all() and (seen.sum(1) == 1).all():
            if not derived:
                yield Quantity(f"the place of the 1 in {sensor.name or f'obs[{index}]'}", f"{code}.argmax(1)")
            continue
        columns = np.flatnonzero(np.ptp(seen, axis=0)).tolist() if sensor.shape[0] <= _WIDEST else []
        names = {
            i: repr(label) if (label := value_label(sensor, [i])) else f"obs[{index}][{i}]" for i in columns
        }
        signed = [i for i in columns if seen[:, i].min() < 0 < seen[:, i].max()]
        if not derived:
            yield from (Quantity(names[i], f"{code}[:, {i}]") for i in columns)
            continue
        yield from (Quantity(f"the size of {names[i]}", f"abs({code}[:, {i}])") for i in signed)
        for i in (i for i in signed if i + 1 in signed):
            length = f"({code}[:, {i}:{i + 2}] ** 2).sum(1) ** 0.5"
            yield Quantity(f"the length of ({names[i]}, {names[i + 1]})", length)


@dataclass(frozen=True)
class OneWayPay:
    """A term that pays `rate` for each unit that a quantity moves one way, and takes none of it back."""

    term: str
    quantity: Quantity
    rate: float  # below 0 if it pays for a fall
    undone: float  # the share of that movement which was undone


def one_way_pay(batch: Transitions, quantities: Sequence[Quantity]) -> list[OneWayPay]:
    """For each term that is paid so in these steps, the quantity that fits it best."""
    found, going = [], ~batch.terminated
    changes = [(one, (one.of(batch.next_obs) - one.of(batch.obs))[going]) for one in quantities]
    for term, paid in batch.terms.items():
        fits, paid = [], paid[going]
        for quantity, change in changes if len(paid) and np.ptp(paid) else ():
            for sign in (1, -1):
                forth, back = np.maximum(sign * change, 0), np.maximum(-sign * change, 0)
                design = np.column_stack([forth, back, np.ones(len(paid))])
                (rate, refund, _), error, *_ = np.linalg.lstsq(design, paid, rcond=None)
                if len(error) and rate > 0 and abs(refund) < 0.3 * rate:
                    pay = OneWayPay(term, quantity, sign * (rate + refund), back.sum() / forth.sum())
                    fits.append((1 - error[0] / (paid.var() * len(paid)), pay))
        if fits and (best := max(fits, key=lambda pair: round(pair[0], 3)))[0] >= _LEAST_FIT:
            found.append(best[1])
    return found
