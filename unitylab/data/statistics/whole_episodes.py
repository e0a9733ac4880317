"""Whole episodes out of the batches that a learner learns from, and how many of them are as meant."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np

from unitylab.data.columns import join
from unitylab.data.episodes import Episode, episode_of
from unitylab.data.intent import CheckedIntended
from unitylab.data.specs import BehaviorSpec
from unitylab.data.transitions import Trajectories, Transitions

LONGEST = 10_000  # steps; an episode that outlasts this is let go
_ENOUGH_EPISODES, _ENOUGH_AGENTS = 20, 0.8


class Ended(NamedTuple):
    """An episode that ended in `runs`. It is put together only if someone asks."""

    earlier: list[Transitions]
    runs: Trajectories
    rows: slice

    @property
    def slot(self) -> int:
        return int(self.runs.moves.slot[self.rows.start])

    def episode(self, spec: BehaviorSpec) -> Episode:
        last = self.runs.transitions(self.rows)
        return episode_of(spec, join([*self.earlier, last]) if self.earlier else last, None)


class EpisodeAssembler:
    """Holds each agent's open episode from one batch to the next. One with a gap in it is dropped."""

    def __init__(self) -> None:
        self._open: dict[int, list[Transitions]] = {}  # by slot

    def add(self, runs: Trajectories) -> list[Ended]:
        moves, ended, is_last = runs.moves, [], runs.moves.ended
        for start, length in zip(runs.starts.tolist(), runs.lengths.tolist(), strict=True):
            slot, step, rows = int(moves.slot[start]), moves.step[start], slice(start, start + length)
            earlier = self._open.pop(slot, [])
            if step == 0:
                earlier = []
            elif not earlier or (earlier[-1].episode[-1], earlier[-1].step[-1] + 1) != (
                moves.episode[start],
                step,
            ):
                continue
            if is_last[rows.stop - 1]:
                ended.append(Ended(earlier, runs, rows))
            elif step + length < LONGEST:
                earlier.append(runs.transitions(np.arange(rows.start, rows.stop)))  # a copy, so `runs` can go
                self._open[slot] = earlier
        return ended


class IntendedShare:
    """Counts each agent's latest episodes alike. All that ended lately would be mostly short ones."""

    def __init__(self, intended: CheckedIntended, agents: int) -> None:
        self.intended, self._agents = intended, max(1, agents)
        self._each = math.ceil(_ENOUGH_EPISODES / self._agents)
        self._assembler = EpisodeAssembler()
        self._answers: dict[int, deque[bool]] = {}

    def follow(self, runs: Trajectories, spec: BehaviorSpec) -> dict[str, float]:
        """The figure for the history, once most agents have ended an episode."""
        by_slot = defaultdict(list)
        for ended in self._assembler.add(runs):
            by_slot[ended.slot].append(ended)
        for slot, own in by_slot.items():
            answers = [self.intended(ended.episode(spec)) for ended in own[-self._each :]]
            self._answers.setdefault(slot, deque(maxlen=self._each)).extend(answers)
        if len(self._answers) < _ENOUGH_AGENTS * self._agents:
            return {}
        return {"intended": float(np.mean([np.mean(answers) for answers in self._answers.values()]))}
