"""An actor at work: from deciding agents to their actions."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array, PerSlot
from unitylab.data.steps import DecisionSteps
from unitylab.envs.ledger import frames_of
from unitylab.training.networks.actor import Actor
from unitylab.training.networks.body import Body
from unitylab.training.tensors import to_tensor, to_tensors

Notes = dict[str, Array]  # what a learner needs to know later about each decision


class ActorPolicy:
    """Keeps each agent's memory and its own random numbers, so several can share one actor."""

    def __init__(self, actor: Actor, rng: np.random.Generator, deterministic: bool = False) -> None:
        self.actor, self._rng, self._deterministic = actor, rng, deterministic
        self._device = actor.device
        self._memories: dict[str, PerSlot] = {}
        # Other recurrent bodies, such as a critic's, whose memories must keep up with the actor's.
        self.companions: dict[str, Body] = {}

    def __call__(self, decisions: DecisionSteps) -> ActionTuple:
        return self.decide(decisions)[0]

    def forget(self) -> None:
        self._memories.clear()

    def decide(self, decisions: DecisionSteps) -> tuple[ActionTuple, Notes]:
        actor, notes = self.actor, Notes()
        actions = actor.spec.action_spec.empty_action(len(decisions))
        if not len(decisions):
            return actions, notes
        frames = frames_of(decisions, actor.spec)
        with torch.inference_mode():
            inputs = actor.senses(to_tensors(frames.sensors, self._device))
            for name, body in self.companions.items():
                self._think(name, body, inputs, decisions, notes)
            features = self._think("memory", actor.body, inputs, decisions, notes)
            mean, log_std, branches = actor.distribution(features, to_tensor(frames.mask, self._device))
            if mean is not None and log_std is not None:
                notes["mean"] = notes["raw"] = mean.numpy(force=True)
                notes["log_std"] = np.broadcast_to(log_std.numpy(force=True), mean.shape)
                if not self._deterministic:
                    noise = self._rng.standard_normal(mean.shape, np.float32)
                    notes["raw"] = notes["mean"] + np.exp(notes["log_std"]) * noise
                actions.continuous = actor.squash(torch.from_numpy(notes["raw"])).numpy()
            for index, branch in enumerate(branches):
                scores = notes[f"branch{index}"] = branch.numpy(force=True)
                if not self._deterministic:  # the largest after Gumbel noise is a fair draw
                    scores = scores + self._rng.gumbel(size=scores.shape)
                actions.discrete[:, index] = scores.argmax(axis=1)
        return actions, notes

    def _think(
        self, name: str, body: Body, inputs: list[Tensor], decisions: DecisionSteps, notes: Notes
    ) -> Tensor:
        if not body.memory_size:
            return body(inputs)[0]
        memories = self._memories.setdefault(name, PerSlot((body.memory_size,)))
        notes[name] = memories[decisions.slot] * ~decisions.first[:, None]
        features, memory = body(inputs, to_tensor(notes[name], self._device))
        memories[decisions.slot] = memory.numpy(force=True)
        return features
