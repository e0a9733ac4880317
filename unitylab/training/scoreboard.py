"""Gathers the figures for a model's next history record."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from unitylab.data.columns import Array, PerSlot
from unitylab.data.transitions import Transitions


class Scoreboard:
    def __init__(self) -> None:
        # Per slot: return and original return so far. NaN where the model did not start the episode.
        self._running = PerSlot((2,), np.float64, fill=np.nan)
        self._ended: list[Array] = []  # rows of return, original return, length
        self._values: defaultdict[str, list[float]] = defaultdict(list)
        self.seconds: defaultdict[str, float] = defaultdict(float)  # by activity

    def follow(self, batch: Transitions) -> None:
        """Add a step's rewards to the episodes that they belong to."""
        totals = self._running[batch.slot]
        totals[batch.step == 0] = 0
        totals[:, 0] += batch.reward
        totals[:, 1] += batch.original_reward
        ended = batch.ended
        if ended.any():
            self._ended.append(np.column_stack([totals[ended], batch.step[ended] + 1]))
            totals[ended] = np.nan
        self._running[batch.slot] = totals

    def mind_the_gap(self) -> None:
        self._running.clear()

    def note(self, values: Mapping[str, float]) -> None:
        """Values that the record will average."""
        for name, value in values.items():
            self._values[name].append(value)

    def take_record(self) -> dict[str, float]:
        """The figures since the last call."""
        ended = np.concatenate([np.zeros((0, 3)), *self._ended])
        returns, original_returns, lengths = ended[~np.isnan(ended[:, 0])].T
        record: dict[str, Any] = {"episodes": float(len(returns))}
        if len(returns):
            record["mean_return"], record["return_std"] = returns.mean(), returns.std()
            record["original_return"], record["episode_length"] = original_returns.mean(), lengths.mean()
        running = self._running.rows()[:, 0]
        if not np.isnan(running).all():
            record["running_return"] = np.nanmean(running)
        record |= {name: sum(values) / len(values) for name, values in self._values.items()}
        record |= {f"time/{activity}": seconds for activity, seconds in self.seconds.items()}
        self._ended.clear()
        self._values.clear()
        self.seconds.clear()
        return {name: float(value) for name, value in record.items()}
