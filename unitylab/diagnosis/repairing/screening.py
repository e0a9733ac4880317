"""Choosing the next change to try, by how it would rank the behaviours seen so far. Nothing is trained."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.episodes import Episodes, trajectories_of
from unitylab.data.gallery import Strategy
from unitylab.data.shaping import Shaping
from unitylab.diagnosis.judging.objective import Objective
from unitylab.diagnosis.repairing.edits import Change, Edit
from unitylab.diagnosis.repairing.reward_code import call_for, shaping_from

_EPISODES, _STEPS = 12, 1500  # of each strategy, at most
_LOW_ENOUGH = 0.4  # see `_standing`
_SECOND_EDIT, _AFTER_A_FAILURE, _UNFELT, _LONG_SHOT = 0.1, 0.6, 0.8, 5  # further costs


class Screening:
    """All are paid by the reward as it was audited. The first of `unmeant` is the exploit."""

    def __init__(
        self, meant: Sequence[Strategy], unmeant: Sequence[Strategy], blind: Episodes, objective: Objective
    ) -> None:
        groups = [_some(episodes) for episodes in (blind, *(one.episodes for one in (*meant, *unmeant)))]
        self._sizes, self._meant, self._objective = (
            np.array([len(one) for one in groups]),
            len(meant),
            objective,
        )
        self._runs = trajectories_of([episode for group in groups for episode in group])
        self._batch = self._runs.transitions()
        self._worths = self._under(Shaping())

    def best(self, edits: Sequence[Edit], stake: float, failed: Sequence[Sequence[Change]]) -> list[Change]:
        """The cheapest change or two under which the meant behaviour leads, if there are any."""
        changes = [Change(edit, amount) for edit in edits for amount in edit.amounts]
        effects = np.concatenate([self._effects(edit) for edit in edits])
        failures = Counter(_family(one.edit) for tried in failed for one in tried)
        costs = np.array([one.edit.cost + _AFTER_A_FAILURE * failures[_family(one.edit)] for one in changes])
        # More pay for what a learner has never found draws it no more than before.
        costs += _UNFELT * (abs(effects[:, [0, 1 + self._meant]]).max(1) < 0.1 * abs(effects).max(1))
        costs += 0.25 * np.log1p(abs(effects).mean(1) / stake)
        terms, tried = np.array([one.edit.term for one in changes]), [_words(one) for one in failed]
        ranked = [(score, [index]) for index, score in enumerate(costs + self._standing(effects, stake))]
        for first in range(len(changes)):
            scores = costs + costs[first] + _SECOND_EDIT + self._standing(effects + effects[first], stake)
            scores[terms == terms[first]] = np.inf
            ranked.append((scores.min(), [first, int(scores.argmin())]))
        for score, indices in sorted(ranked):
            if np.isfinite(score) and _words(chosen := [changes[index] for index in indices]) not in tried:
                return chosen
        return []

    def _standing(self, effects: Array, stake: float) -> Array:
        """A cost for where the best unmeant behaviour stands, from 0 at random play to 1 at the meant one.

        Coming second is not enough: a learner can settle on whatever beats random play by much.
        """
        worths = self._worths + effects
        blind, rival = worths[:, 0], worths[:, 1 + self._meant :].max(1)
        # With no meant episode to go by, all that can be done is to bring the exploit down.
        best = worths[:, 1 : 1 + self._meant].max(1) if self._meant else blind + stake
        with np.errstate(divide="ignore", invalid="ignore"):
            place = (rival - blind) / (best - blind)
        shortfall = (np.maximum(blind, rival) - best) / stake
        # The meant episodes may be clumsy ones. Training can show more, if at least the exploit falls behind.
        long_shot = np.where(best - worths[:, 1 + self._meant] > 0.03 * stake, _LONG_SHOT + shortfall, np.inf)
        return np.where(shortfall < -0.03, 2.5 * np.maximum(place, _LOW_ENOUGH), long_shot)

    def _effects(self, edit: Edit) -> Array:
        """(amounts, strategies). All but a cap are linear in their amount, so one try tells the rest."""

        def effect(amount: float) -> Array:
            return (
                self._under(shaping_from(call_for([Change(edit, amount)], Shaping()), Shaping()))
                - self._worths
            )

        if edit.kind == "cap":
            return np.array([effect(amount) for amount in edit.amounts])
        neutral, far = float(edit.kind != "sum"), edit.amounts[0]
        return np.outer((np.array(edit.amounts) - neutral) / (far - neutral), effect(far))

    def _under(self, shaping: Shaping) -> Array:
        reward, terms = shaping.apply(self._batch)
        worths = self._objective.score_steps(
            self._runs, replace(self._batch, reward=reward, terms=terms)
        ).worths
        return np.add.reduceat(worths, np.cumsum(self._sizes) - self._sizes) / self._sizes


def _some(episodes: Episodes) -> Episodes:
    count = int(np.clip(_STEPS // episodes.lengths.mean(), 3, _EPISODES))
    return episodes[:: max(1, len(episodes) // count)][:count]


def _family(edit: Edit) -> str:
    return re.sub(r"[-\d.]", "", edit.words)


def _words(changes: Sequence[Change]) -> set[str]:
    return {one.words for one in changes}
