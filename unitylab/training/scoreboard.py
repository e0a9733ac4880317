"""Gathers the figures for a model's next history record."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from unitylab.data.columns import Array, PerSlot
from unitylab.data.history import Aggregation, Stat
from unitylab.data.transitions import Transitions

_OUR_COLUMNS = ("steps", "seconds", "steps_per_second", "mean_return", "episode_length")


class Scoreboard:
    def __init__(self) -> None:
        # Per slot: return and original return so far. NaN where the model did not start the episode.
        self._running = PerSlot((2,), np.float64, fill=np.nan)
        self._ended: list[Array] = []  # rows of return, original return, length
        self._values: defaultdict[str, list[float]] = defaultdict(list)
        self._stats: dict[str, tuple[float, int]] = {}  # a total, and what to divide it by
        self.seconds: defaultdict[str, float] = defaultdict(float)  # by activity

    def follow(self, batch: Transitions) -> list[float]:
        """Add a step's rewards to the episodes that they belong to, and return any final returns."""
        totals = self._running[batch.slot]
        totals[batch.step == 0] = 0
        totals[:, 0] += batch.reward
        totals[:, 1] += batch.original_reward
        ended, returns = batch.ended, []
        if ended.any():
            self._ended.append(np.column_stack([totals[ended], batch.step[ended] + 1]))
            returns = totals[ended & ~np.isnan(totals[:, 0]), 0].tolist()
            totals[ended] = np.nan
        self._running[batch.slot] = totals
        return returns

    def mind_the_gap(self) -> None:
        self._running.clear()

    def note(self, values: Mapping[str, float]) -> None:
        """Values that the record will average."""
        for name, value in values.items():
            self._values[name].append(value)

    def hear(self, stats: Iterable[Stat]) -> None:
        """Statistics from the game, which go into the record under their own names."""
        for name, value, aggregation in stats:
            total, count = self._stats.get(name, (0.0, 0))
            if aggregation == Aggregation.MOST_RECENT:
                total = 0.0
            averaged = aggregation in (Aggregation.AVERAGE, Aggregation.HISTOGRAM)
            self._stats[name] = total + value, count + 1 if averaged else 1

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
        for name, (total, count) in self._stats.items():
            record[f"game/{name}" if name in record or name in _OUR_COLUMNS else name] = total / count
        self._stats.clear()
        self._ended.clear()
        self._values.clear()
        self.seconds.clear()
        return {name: float(value) for name, value in record.items()}
