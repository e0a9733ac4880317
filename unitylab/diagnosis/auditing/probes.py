"""Policies that do not try to do the task, played side by side so that an audit takes one pass."""

from __future__ import annotations

import itertools
from collections import defaultdict, deque
from collections.abc import Iterator

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import PerSlot
from unitylab.data.episodes import Episode, Episodes
from unitylab.data.protocols import Policy
from unitylab.data.specs import ActionSpec
from unitylab.data.steps import DecisionSteps
from unitylab.data.value_names import continuous_title, option_title
from unitylab.diagnosis.judging.players import ALWAYS, DAWDLING, IDLE, RANDOM
from unitylab.envs.checks import checked_actions, idle_actions
from unitylab.envs.policies import random_actions

_MOST_CONSTANTS = 12


class Probes:
    """A policy that hands each new episode to the next probe in turn, and remembers which got which.

    With a `reference` policy, one probe follows it for a few steps and then idles. That finds rewards which
    pay for loitering near a goal, where no blind policy would get to.
    """

    def __init__(
        self, spec: ActionSpec, rng: np.random.Generator, reference: Policy | None, usual_length: float
    ) -> None:
        self._spec, self._rng, self._reference, self._usual_length = spec, rng, reference, usual_length
        constants = list(_constants(spec))
        if len(constants) > _MOST_CONSTANTS:
            constants = [
                constants[index] for index in sorted(rng.permutation(len(constants))[:_MOST_CONSTANTS])
            ]
        self.names = [RANDOM, IDLE, *[DAWDLING] * (reference is not None), *(name for name, _ in constants)]
        self._fixed = spec.empty_action(len(self.names))
        for row, (_, action) in enumerate(constants, len(self.names) - len(constants)):
            self._fixed.continuous[row], self._fixed.discrete[row] = action.continuous, action.discrete
        # Random play differs most from one episode to the next, so it gets the most episodes.
        others = range(1, len(self.names))
        self.round = [probe for number in others for probe in ([0, number] if number % 2 else [number])]
        self._turns = itertools.cycle(self.round)
        self._probe, self._steps_to_follow = PerSlot(dtype=np.intp), PerSlot(dtype=np.intp)
        self._assigned: defaultdict[int, deque[int]] = defaultdict(deque)  # by agent id

    def __call__(self, decisions: DecisionSteps) -> ActionTuple:
        slots = decisions.slot
        for agent_id, slot in zip(
            decisions.agent_id[decisions.first].tolist(), slots[decisions.first], strict=True
        ):
            self._assign(agent_id, slot[None])
        probes = self._probe[slots]
        actions = ActionTuple(self._fixed.continuous[probes], self._fixed.discrete[probes])
        idle = idle_actions(self._spec, decisions)
        for branch, forbidden in enumerate(decisions.action_mask or ()):
            masked = forbidden[np.arange(len(slots)), actions.discrete[:, branch]]
            actions.discrete[masked, branch] = idle.discrete[masked, branch]
        _copy(actions, random_actions(self._spec, decisions, self._rng), probes == 0)
        following = self._steps_to_follow[slots] > 0
        if self._reference is not None and following.any():
            _copy(
                actions,
                checked_actions("The reference", self._spec, decisions, self._reference(decisions)),
                following,
            )
            self._steps_to_follow[slots] -= 1
        return actions

    def sort(self, episodes: Episodes) -> Iterator[tuple[str, Episode]]:
        """Each episode of a rollout that has just ended, with the name of the probe that played it."""
        assigned, self._assigned = self._assigned, defaultdict(deque)
        return ((self.names[assigned[episode.agent_id].popleft()], episode) for episode in episodes)

    def _assign(self, agent_id: int, slot: np.ndarray) -> None:
        probe = next(self._turns)
        self._assigned[agent_id].append(probe)
        self._probe[slot] = probe
        dawdles = self.names[probe] == DAWDLING
        self._steps_to_follow[slot] = int(self._rng.uniform(0.5, 0.95) * self._usual_length) if dawdles else 0


def _copy(actions: ActionTuple, source: ActionTuple, rows: np.ndarray) -> None:
    actions.continuous[rows], actions.discrete[rows] = source.continuous[rows], source.discrete[rows]


def _constants(spec: ActionSpec) -> Iterator[tuple[str, ActionTuple]]:
    """Each continuous action at either extreme, and each option, with everything else idle."""
    for index, value in itertools.product(range(spec.continuous_size), (-1, 1)):
        action = spec.empty_action(1)
        action.continuous[0, index] = value
        yield f"{ALWAYS}{continuous_title(spec, index)} = {value}", action
    for branch, size in enumerate(spec.discrete_branches):
        for option in range(1, size):
            action = spec.empty_action(1)
            action.discrete[0, branch] = option
            yield f"{ALWAYS}{option_title(spec, branch, option)}", action
