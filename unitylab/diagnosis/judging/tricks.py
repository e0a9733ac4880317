"""Ways of being paid that are exploits on the face of it, with no meant episode to compare them with."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from unitylab.data.columns import Array, take
from unitylab.data.episodes import Episode, Episodes, trajectories_of
from unitylab.diagnosis.judging import players
from unitylab.diagnosis.judging.quantities import (
    mean_pay,
    one_way_pay,
    path_of,
    quantities_in,
    values_in,
    without_clocks,
)

_LOOKED_AT = 16  # episodes of each player


class Tricks:
    def __init__(self, played: Mapping[str, Episodes], has_goal: bool = False) -> None:
        self._played, self._has_goal = played, has_goal
        self._values = without_clocks(played[players.RANDOM][:_LOOKED_AT])
        self._pauses = self._pause_options()

    def __call__(self, episodes: Episodes) -> list[str]:
        """For each of one player's episodes, its trick in words, if it has one."""
        paced = self._pacing(episodes.filter(lambda episode: not episode.terminated)[:_LOOKED_AT])
        return ["" if episode.terminated else self.pausing(episode) or paced for episode in episodes]

    def _pause_options(self) -> list[tuple[int, int]]:
        """Each branch and option that holds still a game which otherwise runs by itself."""
        blind = {name: some[:_LOOKED_AT] for name, some in self._played.items() if players.is_blind(name)}
        still = {name: np.concatenate(list(map(self._is_still, some))).mean() for name, some in blind.items()}
        return [
            (branch, option)
            for name, episodes in blind.items()
            if still[name] > 0.98 and still.get(players.IDLE, 1) < 0.5
            for branch, option in enumerate(episodes[0].actions.discrete[0])
            if option
        ]

    def pausing(self, episode: Episode) -> str:
        if not self._pauses:
            return ""
        is_pressed = np.any([episode.actions.discrete[:, branch] == one for branch, one in self._pauses], 0)
        is_paused = is_pressed & self._is_still(episode)
        is_paid = is_paused.mean() > 0.25 and episode.rewards[is_paused].sum() > 0
        return "it is paid while it holds the game still" if is_paid else ""

    def _is_still(self, episode: Episode) -> Array:
        return np.asarray(~np.diff(path_of(episode, self._values), axis=0).any(1))

    def _pacing(self, episodes: Episodes) -> str:
        """They live off progress that they undo for free."""
        if not episodes or episodes.mean_return <= 0:
            return ""
        steps = trajectories_of(episodes).transitions()
        # What the game puts back is no undoing: a respawn jumps, or it sets a flag.
        changes = [abs(value.of(steps.next_obs) - value.of(steps.obs)) for value in values_in(episodes)]
        is_smooth = [one <= 4 * np.median(one[one > 0]) for one in changes if one.any()]
        steps = take(steps, np.all([np.ones(len(steps)), *is_smooth], axis=0))
        places = [one for one in quantities_in(episodes) if len(np.unique(one.of(steps.obs))) > 2]
        for pay in (one for one in one_way_pay(steps, places) if one.undone > 0.7):
            change = np.sign(pay.rate) * (pay.quantity.of(steps.next_obs) - pay.quantity.of(steps.obs))
            forth, back = change > 0, change < 0
            costs = np.sum([paid.clip(max=0) for paid in steps.terms.values()], axis=0)
            if costs[forth].mean() - costs[back].mean() > 0.1 * steps.terms[pay.term][forth].mean():
                continue  # another term charges for it: to buy and to sell is a trade
            # To use up what grows back or is refilled is a job like any other, unless it displaces one.
            is_harvest = not 0.7 < np.median(-change[back]) / np.median(change[forth]) < 1.4
            if not is_harvest or self._has_goal or self._forgoes_a_gain(episodes, pay.term):
                return (
                    f"{pay.term!r} pays it for moving {pay.quantity.name} one way, which it undoes for free"
                )
        return ""

    def _forgoes_a_gain(self, episodes: Episodes, instead: str) -> bool:
        return any(
            mean_pay(other, term) > 1.2 * max(mean_pay(episodes, term), 0)
            for other in self._played.values()
            for term in other.term_names()
            if term != instead
        )
