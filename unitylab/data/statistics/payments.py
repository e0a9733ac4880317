"""What recorded episodes were paid: under which reward, and how much of it each term made up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.episodes import Episode, origin_of
from unitylab.data.shaping import OFF, Shaping


@dataclass(frozen=True)
class TermSize:
    """Means per episode. Gains and losses are kept apart, or a busy term could pass for an idle one."""

    gained: float
    lost: float  # 0 or below
    share: float  # of all terms' gains and losses together; NaN if nothing was paid

    @property
    def net(self) -> float:
        return self.gained + self.lost


def term_sizes(episodes: Sequence[Episode]) -> dict[str, TermSize]:
    totals: dict[str, np.ndarray] = {}
    for episode in episodes:
        for name, values in episode.terms.items():
            sides = [values[side].sum(dtype=np.float64) for side in (values > 0, values < 0)]
            totals[name] = totals.get(name, 0) + np.array(sides) / len(episodes)
    everything = sum(gained - lost for gained, lost in totals.values())
    return {
        name: TermSize(gained, lost, (gained - lost) / everything if everything else np.nan)
        for name, (gained, lost) in totals.items()
    }


def weights_paid(episodes: Sequence[Episode]) -> dict[str, float] | None:
    """The arguments of the one `set_reward(**weights)` that pays these episodes as they were, if any does."""
    found = [_weights_of(episode) for episode in episodes]
    return found[0] if all(weights == found[0] for weights in found) else None


def function_paid(episodes: Sequence[Episode]) -> Shaping | None:
    """The one `set_reward(fn, …)` that paid all these episodes, if one did."""
    first = origin_of(episodes[0]).shapings
    if (
        first
        and len(first) == 1
        and first[0].fn
        and all(origin_of(one).shapings == first for one in episodes)
    ):
        return first[0]
    return None


def _weights_of(episode: Episode) -> dict[str, float] | None:
    shapings = origin_of(episode).shapings
    if shapings is None or any(shaping.fn for shaping in shapings):
        return None
    weights: dict[str, float] = {}
    for shaping in shapings:
        weights |= {name: weights.get(name, 1) * float(weight) for name, weight in shaping.weights.items()}
    # An episode from a save has no record of its weights, so the numbers have the last word.
    usual = usual_weights([episode])
    for name in episode.terms.keys() | usual.keys():
        expected = original_term(episode, name) * weights.get(name, usual.get(name, 1))
        if (np.abs(episode.terms.get(name, 0) - expected) > 1e-5 * np.abs(expected)).any():
            return None
    return {name: weight for name, weight in weights.items() if weight != usual.get(name, 1)}


def usual_weights(episodes: Sequence[Episode]) -> dict[str, float]:
    """For each of the environment's terms 1, or 0 if it is off until set_reward names it."""
    names = dict.fromkeys(name for episode in episodes for name in episode.original_terms)
    return {name.removeprefix(OFF): float(not name.startswith(OFF)) for name in names}


def original_term(episode: Episode, name: str) -> Array:
    terms = episode.original_terms
    return terms.get(name, terms.get(OFF + name, np.zeros(len(episode), np.float32)))
