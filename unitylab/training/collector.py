"""One model's view of an environment while it gathers experience."""

from __future__ import annotations

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Latest, PerSlot, take
from unitylab.data.steps import DecisionSteps
from unitylab.data.transitions import Transitions
from unitylab.envs.rollout_buffer import RolloutBuffer
from unitylab.training.acting import ActorPolicy, Notes


class Collector:
    """Acts, and puts each transition on a buffer beside the notes made when its action was chosen."""

    def __init__(self, policy: ActorPolicy) -> None:
        self.policy = policy
        self.buffer = RolloutBuffer()
        self._notes = Latest[Notes]()
        self._ours = PerSlot(dtype=bool)  # whether the slot's open decision was made here

    def act(self, decisions: DecisionSteps) -> ActionTuple:
        actions, notes = self.policy.decide(decisions)
        if notes:
            self._notes.put(decisions.slot, notes)
        self._ours[decisions.slot] = True
        return actions

    def keep(self, batch: Transitions) -> Transitions | None:
        """Record the transitions that follow from our own decisions, and return those."""
        ours = self._ours[batch.slot]
        if np.count_nonzero(ours) < len(ours):
            if not ours.any():
                return None
            batch = take(batch, ours)
        self.buffer.add(batch, self._notes.take(batch.slot))
        return batch

    def mind_the_gap(self) -> None:
        """Something else moved the environment, so nothing that is open may be continued."""
        self.buffer.cut()
        self._ours.clear()
        self.policy.forget()
