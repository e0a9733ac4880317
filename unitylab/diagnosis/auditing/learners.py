"""An audit's short-lived learners."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from types import MappingProxyType

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.episodes import Episode
from unitylab.data.gallery import Strategy
from unitylab.data.intent import CheckedIntended
from unitylab.data.statistics.whole_episodes import Ended, EpisodeAssembler
from unitylab.data.transitions import Trajectories
from unitylab.diagnosis.judging.judges import Judge
from unitylab.training.algorithms.ppo import PPO
from unitylab.training.buffers.rollout import Rollout

_MOST_FINDS, _MOST_LOOKED_AT = 48, 100  # episodes: in all, and in each update


class Watched(PPO):
    """Plain PPO, which keeps the first meant episodes that it comes across, however soon it unlearns them."""

    intended: CheckedIntended | None = None
    finds: list[Episode]

    def setup(self) -> None:
        super().setup()
        self._assembler = EpisodeAssembler()

    def learn(self, rollout: Rollout) -> Iterator[dict[str, float]]:
        self.look_at(self._assembler.add(rollout.trajectories), rollout)
        yield from super().learn(rollout)

    def look_at(self, ended: list[Ended], rollout: Rollout) -> None:
        if self.intended and len(self.finds) < _MOST_FINDS:
            longest = sorted(ended, key=lambda one: -rollout.trajectories.moves.step[one.rows.stop - 1])
            self.finds += filter(self.intended, (one.episode(self.spec) for one in longest[:_MOST_LOOKED_AT]))


class Guided(Watched):
    """It is paid a `bonus` for each episode that is as meant, and fined half of that for any other ending.

    With the real reward beside that, it finds the best paid way of doing what was meant: a fair match for an
    exploit.
    """

    judge: Judge
    bonus = 1.0
    heeds_reward = False
    weights: Mapping[str, float] = MappingProxyType({})  # of the terms that it is not paid in full
    wage = 0.0  # for each step

    def look_at(self, ended: list[Ended], rollout: Rollout) -> None:
        super().look_at(ended, rollout)
        rewards = rollout.rewards
        rewards[:, 0] += self.wage - self._left_out(rollout.trajectories)
        rewards *= self.heeds_reward
        for one in ended if self.bonus else ():
            episode = one.episode(self.spec)
            fine = self.bonus / 2 * episode.terminated
            rewards[one.rows.stop - 1, 0] += self.bonus if self.judge(episode) else -fine

    def _left_out(self, runs: Trajectories) -> Array | float:
        return sum((1 - weight) * runs.moves.terms.get(name, 0.0) for name, weight in self.weights.items())

    def avoid(self, exploit: Strategy, blind: Strategy, by_term: bool, is_lazy: bool) -> None:
        """Take away what draws a learner to `exploit`: the term that it gains most by, or else its pace.

        A lazy exploit is there to dodge costs, so it loses every term that it gains by.
        """
        self.heeds_reward = True
        gains = _gains(exploit, blind)
        if by_term and len(gains) > 1:
            lure, *rest, _ = gains
            lures = [lure, *(one for one in rest if is_lazy and gains[one] > gains[lure] / 10)]
            self.weights = dict.fromkeys(lures, 0.0)
            return
        paid = np.sum(list(exploit.payments.values()), axis=0)
        usual = float(paid[:-1].mean()) if len(paid) > 1 else float(paid[0])
        if usual <= 0 and not exploit.typical.terminated:  # it sits the game out, to dodge the costs
            self.weights = {name: 0.0 for name, worth in blind.terms.items() if worth < 0}
        self.wage = 1.2 * abs(usual) if exploit.typical.terminated else -1.3 * max(usual, 0)

    def heed_real_reward(self) -> None:
        self.heeds_reward, self.weights, self.wage, self.cloning = True, {}, 0.0, None
        self.on_new_task()


def reweighings(exploit: Strategy, blind: Strategy) -> list[dict[str, float]]:
    """Most flaws lie in one term, so a reward that teaches what was meant is often one weight away."""
    lures = list(_gains(exploit, blind))
    if len(lures) < 2:
        return []
    # What it gains by may be too strong or have the wrong sign, and what it gives up may be too weak.
    changes = [(lures[0], 0.1), (lures[1], 0.1), (lures[-1], 10), (lures[0], -1)]
    return [{name: weight} for name, weight in [*changes, *((name, 0.1) for name in lures[2:])]]


def _gains(exploit: Strategy, blind: Strategy) -> dict[str, float]:
    """What each term pays it more than blind play, the most first."""
    gains = {name: worth - blind.terms.get(name, 0) for name, worth in exploit.terms.items()}
    return dict(sorted(gains.items(), key=lambda pair: -pair[1]))
