"""Advantages, as pure functions of arrays."""

from __future__ import annotations

import numpy as np

from unitylab.data.columns import Array


def chopped(lengths: Array, longest: int) -> Array:
    """The lengths after cutting each run into pieces of at most `longest`: [5, 2], 3 → [3, 2, 2]."""
    counts = -(-lengths // longest)
    pieces = np.full(counts.sum(), longest)
    pieces[np.cumsum(counts) - 1] = lengths - (counts - 1) * longest
    return pieces


def generalized_advantages(
    rewards: Array, values: Array, next_values: Array, lengths: Array, gammas: Array, lambd: float
) -> Array:
    """How much better each action turned out than the critic expected (Schulman et al., 2016).

    rewards, values, next_values: (transitions, signals). `next_values` is zero after a true ending, and the
        critic's estimate everywhere else, which bootstraps interruptions and cuts.
    lengths: (trajectories,), which lie end to end in the rows.
    gammas: (signals,)
    Returns (transitions, signals).
    """
    advantages: Array = rewards + gammas * next_values - values
    last_rows = np.cumsum(lengths) - 1
    # Walk back from the ends of all trajectories at once.
    for distance in range(1, lengths.max()):
        rows = last_rows[lengths > distance] - distance
        advantages[rows] += gammas * lambd * advantages[rows + 1]
    return advantages
