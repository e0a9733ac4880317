"""What an episode is worth to a learner: each signal's reward, discounted by that signal's gamma."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.episodes import Episodes, trajectories_of
from unitylab.data.transitions import Trajectories, Transitions
from unitylab.training.rewards.extrinsic import Extrinsic
from unitylab.training.rewards.mix import RewardMix


class Scores(NamedTuple):
    terms: dict[str, Array]  # for each episode
    beyond: Array  # the part of their sum that lies past the episode's end
    payments: dict[str, Array]  # for each step of all the episodes, undiscounted

    @property
    def worths(self) -> Array:
        return sum(self.terms.values(), np.zeros(len(self.beyond)))


class Objective:
    def __init__(self, signals: RewardMix) -> None:
        self.signals = signals

    def __str__(self) -> str:
        return "; ".join(map(str, self.signals))

    def score(self, episodes: Episodes) -> Scores:
        runs = trajectories_of(episodes)
        return self.score_steps(runs, runs.transitions())

    def score_steps(self, runs: Trajectories, batch: Transitions) -> Scores:
        scores, names = Scores({}, np.zeros(len(runs.lengths)), {}), self.signals.names
        for name, signal, column in zip(names, self.signals, self.signals.rewards_for(batch).T, strict=True):
            if isinstance(signal, Extrinsic):
                terms = {
                    term: signal.strength * paid for term, paid in signal.shaping.apply(batch)[1].items()
                } or {name: column}
            else:
                terms = {name: column}
            within, beyond = discounts(runs, signal.gamma, signal.episodic)
            scores.beyond[:] += np.add.reduceat(column * beyond, runs.starts)
            for term, paid in terms.items():
                scores.payments[term] = scores.payments.get(term, 0) + paid
                worths = np.add.reduceat(paid * (within + beyond), runs.starts)
                scores.terms[term] = scores.terms.get(term, 0) + worths
        return scores


def discounts(runs: Trajectories, gamma: float, episodic: bool = True) -> tuple[Array, Array]:
    """Each step's weight in its episode's discounted return, and in what is expected after it.

    A learner does not take a step limit for the end: it bootstraps, as if play went on. So an episode that
    was cut off is taken to go on earning as in its last third. Its very last step may pay a final score, and
    is left out of that.
    """
    step, lengths = runs.moves.step, np.repeat(runs.lengths, runs.lengths)
    goes_on = np.repeat(~runs.moves.terminated[runs.starts + runs.lengths - 1] | (not episodic), runs.lengths)
    window = np.maximum(lengths // 3, 1)
    in_window = goes_on & (step >= lengths - 1 - window) & (step < lengths - 1)
    to_come = gamma**lengths / (1 - gamma) if gamma < 1 else 0.0
    return gamma**step, in_window * to_come / window
