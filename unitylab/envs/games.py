"""Telling one team's games apart, and who won them. Unity sends no record of a game as such."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from unitylab.data.columns import Array, PerSlot
from unitylab.data.names import bare_name, behavior_key
from unitylab.data.specs import BehaviorSpec, fits
from unitylab.data.steps import BehaviorSteps


class Result(NamedTuple):
    game: int
    score: float  # 1 for a win, 0.5 for a draw and 0 for a loss


def team_of(key: str) -> str:
    return key.partition("?team=")[2] or "0"


def teams_of(specs: Mapping[str, BehaviorSpec], key: str) -> list[str]:
    """The keys that one model can play along with this one: the teams of its behaviour."""
    return [one for one in specs if bare_name(one) == bare_name(key) and fits(specs[one], specs[key])]


def first_team(specs: Mapping[str, BehaviorSpec], name: str | None) -> str:
    """As `behavior_key`, but the teams of one behaviour count as one."""
    meant = [key for key in specs if name in (None, bare_name(key))]
    return meant[0] if meant and teams_of(specs, meant[0]) == meant else behavior_key(specs, name)


class Games:
    """A game is a group's episode, or that of an agent without a group. Show it every step from a reset on.

    As in ML-Agents, the sign of the last reward says who won. A game that is cut off is a draw.
    """

    def __init__(self, begun: int = 0) -> None:
        self.begun = begun  # also the number of the next
        self.game_of = PerSlot(dtype=np.int64, fill=-1)  # for each slot
        self._playing: dict[int, int] = {}  # for each open game, its members that have not ended
        self._of_group: dict[int, int] = {}

    def follow(self, part: BehaviorSteps) -> list[Result]:
        """The games that this step has ended, in the order of their agents' ids."""
        results, batch, decisions = [], part.transitions, part.decisions
        if batch and len(rows := np.flatnonzero(batch.ended)):
            rows = rows[np.argsort(batch.agent_id[rows])]
            games = self.game_of[batch.slot[rows]]
            for game in dict.fromkeys(games[games >= 0].tolist()):
                own = rows[games == game]
                self._playing[game] -= len(own)
                if not self._playing[game]:
                    del self._playing[game]
                    pay = np.sum(batch.original_reward[own] * batch.terminated[own])
                    results.append(Result(game, float(np.sign(pay) + 1) / 2))
            self.game_of[batch.slot[rows]] = -1
        self._begin(decisions.slot[decisions.first], decisions.group_id[decisions.first])
        return results

    def _begin(self, slots: Array, groups: Array) -> None:
        for slot, group in zip(slots[:, None], groups.tolist(), strict=True):
            game = self._of_group.get(group, -1)
            if game not in self._playing:
                game, self.begun = self.begun, self.begun + 1
            if group:
                self._of_group[group] = game
            self._playing[game] = self._playing.get(game, 0) + 1
            self.game_of[slot] = game
