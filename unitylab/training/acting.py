"""An actor at work: from deciding agents to their actions."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array, PerSlot
from unitylab.data.frames import Frames
from unitylab.data.steps import DecisionSteps
from unitylab.envs.ledger import frames_of
from unitylab.training.chances import chances_of
from unitylab.training.networks.actor import Actor
from unitylab.training.networks.body import Body
from unitylab.training.networks.layers import outputs_of
from unitylab.training.networks.towers import Outputs, PlainTower, Tower, tower
from unitylab.training.tensors import to_tensor, to_tensors

Notes = dict[str, Array]  # what a learner needs to know later about each decision


class ActorPolicy:
    """Keeps each agent's memory and its own random numbers, so several can share one actor."""

    def __init__(self, actor: Actor, rng: np.random.Generator, deterministic: bool = False) -> None:
        self.actor, self._rng, self._deterministic = actor, rng, deterministic
        self._device, self._action_spec = actor.device, actor.spec.action_spec
        self._memories: dict[str, PerSlot] = {}
        # Other recurrent bodies, such as a critic's, whose memories must keep up with the actor's.
        self.companions: dict[str, Body] = {}
        self._tower: Tower | None = None

    def __call__(self, decisions: DecisionSteps) -> ActionTuple:
        return self.decide(decisions)[0]

    def refresh(self) -> None:
        """Call this whenever the user may have changed the actor's layers."""
        self._tower = None

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_tower": None}  # a copied one would not follow the copied actor

    def forget(self) -> None:
        self._memories.clear()

    def decide(self, decisions: DecisionSteps) -> tuple[ActionTuple, Notes]:
        rows, notes = len(decisions), Notes()
        actions = self._action_spec.empty_action(rows)
        if not rows:
            return actions, notes
        frames = frames_of(decisions, self.actor.spec)
        outputs = self._outputs(frames, decisions, notes)
        mean, log_std, branches = chances_of(self._action_spec, outputs, frames.mask)
        if mean is not None and log_std is not None:
            raw = mean
            if not self._deterministic:
                raw = mean + np.exp(log_std) * self._rng.standard_normal(mean.shape, np.float32)
            notes["mean"], notes["log_std"], notes["raw"] = (
                mean,
                log_std + np.zeros(mean.shape, np.float32),
                raw,
            )
            actions.continuous = self.actor.squash_array(raw)
        for index, scores in enumerate(branches):
            notes[f"branch{index}"] = scores
            if not self._deterministic:  # the largest after Gumbel noise is a fair draw
                scores = scores + self._rng.gumbel(size=scores.shape)
            actions.discrete[:, index] = scores.argmax(axis=1)
        return actions, notes

    def _outputs(self, frames: Frames, decisions: DecisionSteps, notes: Notes) -> Outputs:
        if self._tower is None:
            self._tower = tower(self.actor.senses, self.actor.body, self.actor.heads())
        if isinstance(self._tower, PlainTower):
            return self._tower.forward(frames.sensors)[0]
        with torch.inference_mode():
            inputs = self.actor.senses(to_tensors(frames.sensors, self._device))
            for name, body in self.companions.items():
                self._think(name, body, inputs, decisions, notes)
            features = self._think("memory", self.actor.body, inputs, decisions, notes)
            return {
                name: one.numpy(force=True) for name, one in outputs_of(self.actor.heads(), features).items()
            }

    def _think(
        self, name: str, body: Body, inputs: list[Tensor], decisions: DecisionSteps, notes: Notes
    ) -> Tensor:
        if not body.memory_size:
            return body(inputs)[0]
        if name not in self._memories:
            self._memories[name] = PerSlot((body.memory_size,))
        notes[name] = self._memories[name][decisions.slot] * ~decisions.first[:, None]
        features, memory = body(inputs, to_tensor(notes[name], self._device))
        self._memories[name][decisions.slot] = memory.numpy(force=True)
        return features
