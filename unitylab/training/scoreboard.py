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


class Tally:
    """What has happened over some stretch of training."""

    def __init__(self) -> None:
        self.ended: list[Array] = []  # rows of return, original return, length
        self.values: defaultdict[str, list[float]] = defaultdict(list)
        self.stats: dict[str, tuple[float, int]] = {}  # a total, and what to divide it by

    def episodes(self) -> Array:
        """The returns, original returns and lengths of the episodes that the model played from the start."""
        ended = np.concatenate([np.zeros((0, 3)), *self.ended])
        return ended[~np.isnan(ended[:, 0])].T

    def take(self, more: Mapping[str, float]) -> dict[str, float]:
        """The figures since the last call, with `more` among them."""
        returns, original_returns, lengths = self.episodes()
        record: dict[str, Any] = {"episodes": float(len(returns))}
        if len(returns):
            record["mean_return"], record["return_std"] = returns.mean(), returns.std()
            record["original_return"], record["episode_length"] = original_returns.mean(), lengths.mean()
        record |= {name: sum(values) / len(values) for name, values in self.values.items()}
        record |= more
        for name, (total, count) in self.stats.items():
            record[f"game/{name}" if name in record or name in _OUR_COLUMNS else name] = total / count
        self.stats.clear()
        self.ended.clear()
        self.values.clear()
        return {name: float(value) for name, value in record.items()}


class Scoreboard:
    def __init__(self) -> None:
        # Per slot: return and original return so far. NaN where the model did not start the episode.
        self._running = PerSlot((2,), np.float64, fill=np.nan)
        self._tallies = [Tally()]  # the first is for the history
        self.seconds: defaultdict[str, float] = defaultdict(float)  # by activity

    def new_tally(self) -> Tally:
        """For a reader whose periods are not the updates."""
        self._tallies.append(Tally())
        return self._tallies[-1]

    def follow(self, batch: Transitions) -> list[float]:
        """Add a step's rewards to the episodes that they belong to, and return any final returns."""
        totals = self._running[batch.slot]
        if np.count_nonzero(batch.step) < len(totals):
            totals[batch.step == 0] = 0
        totals[:, 0] += batch.reward
        totals[:, 1] += batch.original_reward
        ended, returns = batch.ended, []
        if np.count_nonzero(ended):
            rows = np.column_stack([totals[ended], batch.step[ended] + 1])
            for tally in self._tallies:
                tally.ended.append(rows)
            returns = totals[ended & ~np.isnan(totals[:, 0]), 0].tolist()
            totals[ended] = np.nan
        self._running[batch.slot] = totals
        return returns

    def mind_the_gap(self) -> None:
        self._running.clear()

    def note(self, values: Mapping[str, float]) -> None:
        """Values that the record will average."""
        for tally in self._tallies:
            for name, value in values.items():
                tally.values[name].append(value)

    def hear(self, stats: Iterable[Stat]) -> None:
        """Statistics from the game, which go into the record under their own names."""
        for name, value, aggregation in stats:
            averaged = aggregation in (Aggregation.AVERAGE, Aggregation.HISTOGRAM)
            for tally in self._tallies:
                total, count = tally.stats.get(name, (0.0, 0))
                if aggregation == Aggregation.MOST_RECENT:
                    total = 0.0
                tally.stats[name] = total + value, count + 1 if averaged else 1

    def running_return(self) -> dict[str, float]:
        """The mean return so far of the open episodes, if there are any."""
        running = self._running.rows()[:, 0]
        return {} if np.isnan(running).all() else {"running_return": float(np.nanmean(running))}

    def take_record(self) -> dict[str, float]:
        """The figures since the last call."""
        times = {f"time/{activity}": seconds for activity, seconds in self.seconds.items()}
        self.seconds.clear()
        return self._tallies[0].take(self.running_return() | times)
