"""A policy that plays each episode in a new way, in order to stumble on one that is as meant."""

from __future__ import annotations

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array, PerSlot
from unitylab.data.episodes import Episodes
from unitylab.data.protocols import Policy
from unitylab.data.steps import DecisionSteps
from unitylab.diagnosis.judging.quantities import values_in
from unitylab.envs.checks import legal_actions

_MOST_INPUTS = 32
_LEARNER, _REFLEX, _WANDER = range(3)


class Explorer:
    """An episode follows the `learner` with bursts of noise, or a random linear rule, or just wanders.

    Uniform noise mostly cancels out, so a random action is held for a while. Some episodes go without one of
    the options, as an exploit often hangs on one.
    """

    def __init__(self, learner: Policy, seen: Episodes, rng: np.random.Generator) -> None:
        self._learner, self._rng, self._spec = learner, rng, seen.spec.action_spec
        self._values = values_in(seen)[:_MOST_INPUTS]
        inputs = np.concatenate([self._inputs(episode.raw_obs) for episode in seen])
        self._mean, self._std = inputs.mean(0), inputs.std(0) + 1e-9
        self._outputs = self._spec.continuous_size + sum(self._spec.discrete_branches)
        self._kind, self._noise = PerSlot(dtype=np.intp), PerSlot()
        self._rule = PerSlot((len(self._values) + 1, self._outputs))
        self._banned, self._held = PerSlot((self._outputs,), bool), PerSlot((self._outputs,))
        self._hold = PerSlot(dtype=np.intp)  # for this many more steps

    def __call__(self, decisions: DecisionSteps) -> ActionTuple:
        slots, rng, continuous = decisions.slot, self._rng, self._spec.continuous_size
        self._begin(slots[decisions.first])
        kinds, rows = self._kind[slots], len(slots)
        inputs = np.column_stack([(self._inputs(decisions.raw_obs) - self._mean) / self._std, np.ones(rows)])
        # Continuous actions, and then a score for each option.
        wishes = np.einsum("ri,rio->ro", inputs, self._rule[slots])
        wishes[kinds == _LEARNER] = self._as_wishes(self._learner(decisions))[kinds == _LEARNER]

        starting = slots[(self._hold[slots] <= 0) & (rng.random(rows) < self._noise[slots])]
        self._held[starting] = rng.uniform(-1, 1, (len(starting), self._outputs))
        self._hold[starting] = rng.zipf(2, len(starting)).clip(max=12)
        wishes = np.where(self._hold[slots][:, None] > 0, self._held[slots], wishes)
        self._hold[slots] -= 1

        scores = (wishes - 1e6 * self._banned[slots])[:, continuous:]
        branches = np.split(scores, np.cumsum(self._spec.discrete_branches), axis=1)[:-1]
        options = np.array([branch.argmax(1) for branch in branches], int).reshape(-1, rows).T
        actions = ActionTuple(wishes[:, :continuous].clip(-1, 1), options)
        return legal_actions(self._spec, decisions, actions, lambda _: None)

    def _begin(self, slots: Array) -> None:
        rng, count = self._rng, len(slots)
        self._kind[slots] = kinds = rng.integers(3, size=count)
        rates = np.where(kinds == _REFLEX, rng.choice([0, 0, 0.2], count), rng.uniform(0.03, 0.4, count))
        self._noise[slots], self._hold[slots] = np.where(kinds == _WANDER, 1, rates), 0
        rules = rng.normal(size=(count, len(self._values) + 1, self._outputs))
        rules[:, -1] *= rng.choice([0, 1], (count, 1))
        self._rule[slots] = rules * rng.uniform(0.2, 1.5, (count, 1, 1))
        self._banned[slots] = np.arange(self._outputs) == rng.integers(
            3 * self._outputs // 2, size=(count, 1)
        )

    def _inputs(self, obs: list[Array]) -> Array:
        return np.array([value.of(obs) for value in self._values]).reshape(-1, len(obs[0])).T

    def _as_wishes(self, actions: ActionTuple) -> Array:
        chosen = [np.eye(size)[actions.discrete[:, i]] for i, size in enumerate(self._spec.discrete_branches)]
        jitter = [0.5 * self._rng.random(one.shape) for one in chosen]  # which settles a second choice
        return np.concatenate([actions.continuous, *map(np.add, chosen, jitter)], axis=1)
