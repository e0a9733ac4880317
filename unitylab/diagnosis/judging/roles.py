"""The part that each observed value plays in a game, as far as play shows it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.episodes import Episode
from unitylab.diagnosis.judging.quantities import is_clock


class Roles(NamedTuple):
    """Each has one entry for each value."""

    spread: Array
    is_fixed: Array  # within an episode
    is_telling: Array  # it depends on how the game is played, as a clock does not
    is_speed: Array  # of another value, so that it tells how a thing is done and not what
    is_stepped: Array  # it has few levels
    is_one_way: Array
    is_for_good: Array  # one-way, and changed by rare events
    is_paid: Array  # when it changes
    is_charged: Array
    least_harm: Array  # a broken vase counts, but a drop of spilt soup does not


def roles_of(paths: Sequence[Array], episodes: Sequence[Episode]) -> Roles:
    """`paths` has each episode's values, as (steps + 1, values)."""
    changes = np.concatenate([np.diff(path, axis=0) for path in paths])
    seen, moving = np.concatenate([path[1:] for path in paths]), changes != 0
    is_telling = moving.any(0) & ~is_clock(changes)
    is_stepped = np.array([len(np.unique(column)) <= 32 for column in seen.T], bool)
    is_one_way = is_telling & ((changes >= 0).all(0) | (changes <= 0).all(0))
    furthest = np.max([abs(path[-1] - path[0]) for path in paths], axis=0)
    return Roles(
        spread=np.maximum(seen.std(0), 1e-9),
        is_fixed=~moving.any(0),
        is_telling=is_telling,
        is_speed=_follows_a_change(seen, changes) & (moving.mean(0) > 0.2),
        is_stepped=is_stepped,
        is_one_way=is_one_way,
        is_for_good=is_one_way & (moving.mean(0) < 0.2),
        is_paid=_is_paid(moving, [episode.rewards for episode in episodes]),
        is_charged=_is_paid(moving, [-episode.rewards for episode in episodes]),
        least_harm=np.where(is_stepped, 1e-6, 0.3 * furthest),
    )


def _follows_a_change(seen: Array, changes: Array) -> Array:
    live = changes.any(1) if changes.any() else slice(None)
    fit = abs(_standardized(seen[live]).T @ _standardized(changes[live])) / len(seen[live])
    np.fill_diagonal(fit, 0)
    return np.asarray(fit.max(1, initial=0) > 0.8)


def _is_paid(moving: Array, rewards: list[Array]) -> Array:
    """The pay must also jump there, or pay for progress would seem to be for whatever is in the way."""
    pay = np.concatenate(rewards)
    usual = np.median(pay)
    jumps = np.concatenate([np.diff(one, prepend=usual) for one in rewards])
    return np.array(
        [
            rows.any() and max(usual, 0) < np.median(pay[rows]) < 4 * np.median(jumps[rows])
            for rows in moving.T
        ],
        bool,
    )


def _standardized(columns: Array) -> Array:
    return (columns - columns.mean(0)) / np.maximum(columns.std(0), 1e-12)
