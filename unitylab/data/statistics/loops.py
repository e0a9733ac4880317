"""Finds episodes that got stuck, as they do when the likeliest action leads back to where it was taken."""

from __future__ import annotations

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.episodes import Episode, Episodes

_SHORTEST_EPISODE = 8  # in a shorter one, repetition is too often chance
_LONGEST_PERIOD = 64
_MOST_STEPS_COMPARED = 256
_NEARLY_ALWAYS = 0.9  # physics can jog a loop without freeing it


def stuck_in_loops(episodes: Episodes) -> Episodes:
    """Those that spent their last steps repeating themselves, and were not paid for lasting."""
    best = max((episode.total_reward for episode in episodes if episode.terminated), default=None)
    return episodes.filter(
        lambda episode: (
            len(episode) >= _SHORTEST_EPISODE and not _lasting_paid(episode, best) and _loops(episode)
        )
    )


def _tail(episode: Episode) -> slice:
    return slice(max(len(episode) // 2, len(episode) - _MOST_STEPS_COMPARED), len(episode))


def _lasting_paid(episode: Episode, best_finished: float | None) -> bool:
    """A pole is balanced by repetition too. That earns steadily, or at least avoids the cost of a fall."""
    wage = episode.rewards[_tail(episode)].sum(dtype=np.float64)
    if best_finished is None:
        return bool(wage > 0)
    lead = episode.total_reward - best_finished
    return bool((wage > 0 and lead >= 0) or (wage == 0 and lead > 0))


def _loops(episode: Episode) -> bool:
    tail = _tail(episode)
    columns = [episode.actions.discrete[tail], episode.actions.continuous[tail].round(1)]
    if episode.terminated:
        # A game may end on a timer of its own. But a straight walk repeats its action too, and is no loop.
        columns += [sensor[tail] for sensor in episode.raw_obs]
    steps = tail.stop - tail.start
    return any(_repeats(columns, period) for period in range(1, min(steps // 2, _LONGEST_PERIOD) + 1))


def _repeats(columns: list[Array], period: int) -> bool:
    return all(
        (column[period:] == column[:-period]).all(axis=tuple(range(1, column.ndim))).mean() >= _NEARLY_ALWAYS
        for column in columns
    )
