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
from unitylab.training.networks.actor import Actor
from unitylab.training.networks.body import Body
from unitylab.training.networks.shortcut import Shortcut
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
        self.refresh()

    def __call__(self, decisions: DecisionSteps) -> ActionTuple:
        return self.decide(decisions)[0]

    def refresh(self) -> None:
        """Call this whenever the user may have changed the actor's layers."""
        self._shortcut = Shortcut(self.actor)

    def forget(self) -> None:
        self._memories.clear()

    def decide(self, decisions: DecisionSteps) -> tuple[ActionTuple, Notes]:
        rows, notes = len(decisions), Notes()
        actions = self._action_spec.empty_action(rows)
        if not rows:
            return actions, notes
        frames = frames_of(decisions, self.actor.spec)
        if rows <= self._shortcut.most_rows:
            mean, log_std, branches = self._shortcut.distribution(frames)
        else:
            mean, log_std, branches = self._distribution(frames, decisions, notes)

        if mean is not None and log_std is not None:
            raw = mean
            if not self._deterministic:
                raw = mean + np.exp(log_std) * self._rng.standard_normal(mean.shape, np.float32)
            notes["mean"], notes["log_std"], notes["raw"] = mean, log_std + np.zeros_like(mean), raw
            actions.continuous = self.actor.squash_array(raw)
        for index, scores in enumerate(branches):
            notes[f"branch{index}"] = scores
            if not self._deterministic:  # the largest after Gumbel noise is a fair draw
                scores = scores + self._rng.gumbel(size=scores.shape)
            actions.discrete[:, index] = scores.argmax(axis=1)
        return actions, notes

    def _distribution(
        self, frames: Frames, decisions: DecisionSteps, notes: Notes
    ) -> tuple[Array | None, Array | None, list[Array]]:
        actor = self.actor
        with torch.inference_mode():
            inputs = actor.senses(to_tensors(frames.sensors, self._device))
            for name, body in self.companions.items():
                self._think(name, body, inputs, decisions, notes)
            features = self._think("memory", actor.body, inputs, decisions, notes)
            mean, log_std, branches = actor.distribution(features, to_tensor(frames.mask, self._device))
        arrays = [branch.numpy(force=True) for branch in branches]
        if mean is None or log_std is None:
            return None, None, arrays
        return mean.numpy(force=True), log_std.numpy(force=True), arrays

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
