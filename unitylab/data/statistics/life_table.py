"""What a policy earns in an episode, estimated from open episodes as well as ended ones.

The mean of the episodes that have just ended shows whichever kind ends first. A life table (Kaplan and
Meier, 1958) has no such bias. For each age of an episode it keeps the hazard, which is the chance of ending
there, and the mean reward. Every step counts, whether or not its episode is over. Then

    return = Σ over ages of  (chance of reaching that age) × (mean reward at that age)
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from unitylab.data.columns import Array, grown
from unitylab.data.transitions import Moves

# A row holds means over one age's steps, split by whether the step ended its episode.
_GOING, _ENDING = range(2)
_SHARE, _REWARD, _ORIGINAL_REWARD = range(3)

_FADING, _LEAST_WEIGHT = 0.5, 8  # an update halves the weight of an age's earlier steps, down to this many
_SCEPTICISM = 5  # a change in the hazards is believed once it shows in about this many endings
_FASTEST_RISE = 1.2  # of the hazards; ages that have seen no ending cannot share in a rise
_LEAST_SEEN = 0.05  # of the step limit, before the rest of it is extrapolated


class Estimate(NamedTuple):
    mean_return: float
    original_return: float
    episode_length: float
    return_support: float  # the share of episodes whose every age has been seen often enough


class LifeTable:
    """Each age remembers about its latest `episodes` steps, and keeps its figures until it is seen again."""

    def __init__(self, episodes: int = 100) -> None:
        self._episodes = episodes
        self._rows: Array = np.zeros((0, 2, 3))  # NaN where nothing is known
        self._weights: Array = np.zeros(0)  # of each row, against new steps
        self._counts: Array = np.zeros(0)  # of all the steps that were seen at each age

    def __bool__(self) -> bool:
        return not np.isnan(self._rows[:, _GOING, _REWARD]).all()

    def add(self, moves: Moves) -> None:
        ages, row, counts = np.unique(moves.step, return_inverse=True, return_counts=True)
        if ages[-1] >= len(self._rows):
            size = ages[-1] + 1
            longer = grown(self._rows, size, np.nan), grown(self._weights, size), grown(self._counts, size)
            self._rows, self._weights, self._counts = longer
        cells, columns = 2 * row + moves.ended, (None, moves.reward, moves.original_reward)
        sums = np.column_stack([np.bincount(cells, column, 2 * len(ages)) for column in columns])
        kept = np.clip(self._episodes - counts, 0, self._weights[ages])
        sums = sums.reshape(-1, 2, 3) + kept[:, None, None] * np.nan_to_num(self._rows[ages])
        self._weights[ages] = kept + counts
        self._rows[ages] = sums / self._weights[ages, None, None]
        self._counts[ages] += counts

    def add_from_new_policy(self, moves: Moves) -> None:
        """If it ends half as often as the table expects, it is taken to do so at the other ages too."""
        hazards = self._rows[:, _ENDING, _SHARE]
        expected = np.append(hazards, np.nan).take(moves.step, mode="clip")
        open_ended = expected < 1  # neither a step limit, nor an age that was never seen
        ratio = (moves.ended[open_ended].sum() + _SCEPTICISM) / (expected[open_ended].sum() + _SCEPTICISM)
        if ratio != 1:
            self._rows = _with_hazards(self._rows, 1 - (1 - hazards).clip(0) ** min(ratio, _FASTEST_RISE))
        self._weights = np.maximum(_FADING * self._weights, np.minimum(self._weights, _LEAST_WEIGHT))
        self.add(moves)

    def distrust(self) -> None:
        """The task has changed. The old figures stand in only until their ages are seen again."""
        self._weights[:], self._counts[:] = 0, 0

    def forget_rewards(self, reshaped: bool) -> None:
        """`set_reward` was called. What is known of endings and of the original reward still holds."""
        self._rows[..., _REWARD] = np.nan if reshaped else self._rows[..., _ORIGINAL_REWARD]

    def estimate(self, step_limit: int | None = None, often_enough: int = 3) -> Estimate:
        """Without a `step_limit`, it stops at the oldest age seen. There must be something in the table."""
        rows = self._rows[:step_limit]
        oldest, unknown = len(rows), np.isnan(rows)
        if unknown.any():  # as when the model took over in mid-episode
            rows = np.where(unknown, self._pooled(slice(oldest - 1)), rows)  # the oldest may be a step limit
        if step_limit and _LEAST_SEEN * step_limit <= oldest < step_limit:
            rows = np.concatenate([rows, self._extrapolated(oldest, step_limit)])
        reaching = np.cumprod(np.append(1, rows[:-1, _GOING, _SHARE]))
        length, earned, original = reaching @ rows.sum(axis=1)
        endings = (reaching * rows[:, _ENDING, _SHARE])[:oldest]
        support = endings[np.minimum.accumulate(self._counts[:oldest]) >= often_enough].sum()
        return Estimate(float(earned), float(original), float(length), float(support))

    def state_dict(self) -> dict[str, Any]:
        return {
            "episodes": self._episodes,
            "rows": self._rows,
            "weights": self._weights,
            "counts": self._counts,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._episodes, ages = int(state["episodes"]), len(state["weights"])
        self._rows, self._weights = state["rows"].reshape(ages, 2, 3).copy(), state["weights"].copy()
        self._counts = state["counts"].reshape(ages).copy()

    def _extrapolated(self, oldest: int, step_limit: int) -> Array:
        """Like the older half of the ages seen. The hazard falls with age: what has lasted tends to last."""
        row, ages = self._pooled(slice(oldest // 2, oldest)), np.arange(oldest, step_limit)
        return _with_hazards(np.tile(row, (len(ages), 1, 1)), row[_ENDING, _SHARE] * 0.75 * oldest / ages)

    def _pooled(self, ages: slice) -> Array:
        """The mean row of these ages, with recent steps counting most. Failing that, of all ages."""
        known = ~np.isnan(self._rows)
        if not known[ages].any(axis=0).all():
            ages = slice(None)
        weights = known[ages] * (self._weights[ages, None, None] + 1e-9)
        return (weights * np.nan_to_num(self._rows[ages])).sum(axis=0) / weights.sum(axis=0)


def _with_hazards(rows: Array, hazards: Array) -> Array:
    """The same rows with other hazards. A step that goes on, or one that ends, pays what it did."""
    shares, before = np.column_stack([1 - hazards, hazards]), rows[..., _SHARE]
    scaled = rows * np.divide(shares, before, out=np.ones_like(shares), where=before > 0)[..., None]
    scaled[..., _SHARE] = shares
    return scaled
