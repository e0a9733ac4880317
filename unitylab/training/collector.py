"""Gathering experience: acting, and keeping each transition beside what the policy knew at the time."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array, Latest, PerSlot, take
from unitylab.data.steps import DecisionSteps
from unitylab.data.transitions import Trajectories, Transitions
from unitylab.envs.rollout_buffer import RolloutBuffer
from unitylab.training.acting import ActorPolicy
from unitylab.training.devices import to_array
from unitylab.training.networks.actor import Distribution


class Collector:
    def __init__(self, model: Any) -> None:
        self._model = model
        self.buffer = RolloutBuffer()
        self._meetings = 0
        self.start_afresh()

    def start_afresh(self) -> None:
        """Something else moved the environment, so nothing that is open may be continued."""
        self.buffer.cut()
        self._policy = ActorPolicy(self._model, self._model.rng, with_critic=True)
        self._notes = Latest[dict[str, Array]]()
        self._ours = PerSlot(dtype=bool)  # whether the slot's open decision was made here

    def act(self, decisions: DecisionSteps) -> ActionTuple:
        with torch.no_grad():
            memories = self._policy.recall(decisions)
            policy, actions = self._policy.decide(decisions, memories)
            notes = {f"branch{index}": branch for index, branch in enumerate(policy.branches)}
            notes |= {"actions": actions, **memories}
            if policy.mean.shape[1]:
                notes |= {"mean": policy.mean, "log_std": policy.log_std}
            arrays = {name: to_array(note) for name, note in notes.items()}
            if "log_std" in arrays:  # a copy, with a row for each agent
                arrays["log_std"] = arrays["log_std"] + np.zeros(arrays["mean"].shape, np.float32)
            if self._model.learns_in_groups:
                arrays |= self._meeting_of(decisions.group_id)
            self._notes.put(decisions.slot, arrays)
            self._ours[decisions.slot] = True
            return self._model.actor.to_env(actions)

    def _meeting_of(self, group_id: Array) -> dict[str, Array]:
        """A number for those of a group that decide together (below 0 for loners), and their count."""
        apart = np.where(group_id > 0, group_id, -1 - np.arange(len(group_id)))
        _, meeting, counts = np.unique(apart, return_inverse=True, return_counts=True)
        first, self._meetings = self._meetings + 1, self._meetings + len(counts)
        return {"meeting": (first + meeting) * np.sign(apart), "attendance": counts[meeting]}

    def keep(self, batch: Transitions) -> Transitions | None:
        """Record the transitions that follow from our own decisions, and return those."""
        ours = self._ours[batch.slot]
        if np.count_nonzero(ours) < len(ours):
            if not ours.any():
                return None
            batch = take(batch, ours)
        self.buffer.add(batch, self._notes.take(batch.slot))
        return batch

    def drain(self) -> tuple[Trajectories, dict[str, Array]]:
        """All that was gathered, with log-probabilities: they cost less here than at each step."""
        runs, notes = self.buffer.drain()
        actions, none = torch.from_numpy(notes["actions"]), np.zeros((len(runs), 0), np.float32)
        mean, log_std = (torch.from_numpy(notes.pop(name, none)) for name in ("mean", "log_std"))
        branches = [torch.from_numpy(notes.pop(name)) for name in list(notes) if name.startswith("branch")]
        return runs, notes | {
            "log_probs": Distribution(mean, log_std, branches, mean).log_prob(actions).numpy()
        }
