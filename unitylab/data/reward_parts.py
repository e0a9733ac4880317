"""Two helpers for `env.set_reward`: a change on top of the reward in force, and a cap on a term."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.errors import UsageError, unknown_name
from unitylab.data.samplers import is_finite_number
from unitylab.data.shaping import RewardFunction, Shaping, Terms
from unitylab.data.transitions import Transitions

_MOST_EPISODES = 200_000  # that a cap remembers; agents can vanish without an ending


@dataclass(frozen=True)
class OnTop:
    """`env.set_reward(ul.OnTop(fn))` keeps the reward in force, and `fn` sees what that pays.

    It replaces an earlier `OnTop` of the same `name`, so its cell can be run twice.
    """

    fn: RewardFunction
    name: str = "repair"

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise UsageError(f"OnTop takes a function of transitions, not {self.fn!r:.80}.")

    def over(self, shaping: Shaping) -> Shaping:
        below = shaping.fn if isinstance(shaping.fn, Layers) else Layers(shaping.fn, ())
        layers = {layer.name: layer for layer in (*below.layers, self)}
        return Shaping(Layers(below.base, tuple(layers.values())), shaping.weights)


@dataclass(frozen=True)
class Layers:
    base: RewardFunction | None
    layers: tuple[OnTop, ...]

    @property
    def __name__(self) -> str:
        base = [Shaping(self.base).function_name] * (self.base is not None)
        return " + ".join([*base, *(layer.name for layer in self.layers)])

    def __call__(self, batch: Transitions) -> Terms:
        for fn in (self.base, *(layer.fn for layer in self.layers)):
            reward, terms = Shaping(fn).apply(batch)
            batch = replace(batch, reward=reward, terms=terms)
        return batch.terms


class Cap:
    """A term that gains at most `most` in an episode. Its costs are left alone.

    `env.set_reward(lambda t, coins=ul.Cap("coin", 3): {**t.terms, "coin": coins(t)})`
    """

    def __init__(self, term: str, most: float) -> None:
        if not (is_finite_number(most) and most >= 0):
            raise UsageError(f"A cap must be a number from 0 up, not {most!r:.80}.")
        self.term, self.most = term, float(most)
        # By agent and episode: the step last paid, and the total before and after it, as it may come again.
        self._paid: dict[tuple[int, int], tuple[int, float, float]] = {}

    def __call__(self, batch: Transitions) -> Array:
        if self.term not in batch.terms:
            raise unknown_name("reward term", self.term, batch.terms)
        values = batch.terms[self.term].copy()
        rows = np.flatnonzero((values > 0) | (batch.step == 0))
        columns = (column[rows].tolist() for column in (batch.agent_id, batch.episode, batch.step, values))
        for row, agent, episode, step, value in zip(rows, *columns, strict=True):
            last, before, after = self._paid.get((agent, episode), (-1, 0.0, 0.0))
            total = 0.0 if step == 0 or step < last else before if step == last else after
            values[row] = min(value, self.most - total)
            self._paid[agent, episode] = step, total, min(self.most, total + max(value, 0.0))
        if len(self._paid) > _MOST_EPISODES:
            self._paid = dict(list(self._paid.items())[-_MOST_EPISODES // 2 :])
        return values

    def __repr__(self) -> str:
        return f"Cap({self.term!r}, {self.most:g})"
