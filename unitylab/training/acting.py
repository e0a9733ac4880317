"""An actor at work: from deciding agents to their actions."""

from __future__ import annotations

import numpy as np
from torch import nn

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array, PerSlot
from unitylab.data.steps import DecisionSteps
from unitylab.envs.agent_tracker import frames_of
from unitylab.training.chances import chances_of
from unitylab.training.networks.actor import Actor
from unitylab.training.networks.body import Body
from unitylab.training.networks.towers import Outputs, Tower, layout_of, tower

Notes = dict[str, Array]  # what a learner needs to know later about each decision


class ActorPolicy:
    """Keeps each agent's memory and its own random numbers, so several can share one actor."""

    def __init__(self, actor: Actor, rng: np.random.Generator, deterministic: bool = False) -> None:
        self.actor, self._rng, self._deterministic = actor, rng, deterministic
        self._action_spec, self._memory_size = actor.spec.action_spec, actor.body.memory_size
        self._memories: dict[str, PerSlot] = {}
        # Other recurrent bodies, such as a critic's, whose memories must keep up with the actor's.
        self.companions: dict[str, Body] = {}
        self._towers: dict[str, Tower] = {}  # by the name of the memory; made when first needed
        self._parts: list[nn.Module] = []  # the actor's, and their layout, when the towers were made
        self._layout: list[object] = []

    def __call__(self, decisions: DecisionSteps) -> ActionTuple:
        if layout_of(self._parts) != self._layout:
            self.refresh()
        return self.decide(decisions)[0]

    def refresh(self) -> None:
        """`decide` does not look for changes to the actor's layers, so call this before a run of it."""
        self._towers = {}

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_towers": {}}  # copied ones would not follow the copied actor

    def forget(self) -> None:
        self._memories.clear()

    def decide(self, decisions: DecisionSteps) -> tuple[ActionTuple, Notes]:
        rows, notes = len(decisions), Notes()
        actions = self._action_spec.empty_action(rows)
        if not rows:
            return actions, notes
        frames = frames_of(decisions, self.actor.spec)
        outputs = self._outputs(frames.sensors, decisions, notes)
        mean, log_std, branches = chances_of(self._action_spec, outputs, frames.mask)
        if mean is not None and log_std is not None:
            raw = mean
            if not self._deterministic:
                raw = mean + np.exp(log_std) * self._rng.standard_normal(mean.shape, np.float32)
            notes["mean"], notes["raw"] = mean, raw
            notes["log_std"] = log_std + np.zeros(mean.shape, np.float32)  # a copy, with a row for each agent
            actions.continuous = self.actor.squash_array(raw)
        for index, scores in enumerate(branches):
            notes[f"branch{index}"] = scores
            if not self._deterministic:  # the largest after Gumbel noise is a fair draw
                scores = scores + self._rng.gumbel(size=scores.shape)
            actions.discrete[:, index] = scores.argmax(axis=1)
        return actions, notes

    def _outputs(self, sensors: list[Array], decisions: DecisionSteps, notes: Notes) -> Outputs:
        if not self._towers:
            actor = self.actor
            self._parts = list(actor.modules())
            self._layout = layout_of(self._parts)
            self._towers = {name: tower(actor.senses, body, {}) for name, body in self.companions.items()}
            self._towers["memory"] = tower(actor.senses, actor.body, actor.heads())
        if not self._memory_size:
            return self._towers["memory"].act(sensors).outputs
        for name, one in self._towers.items():
            if name not in self._memories:
                self._memories[name] = PerSlot((self._memory_size,))
            notes[name] = self._memories[name][decisions.slot] * ~decisions.first[:, None]
            outputs, memory, _ = one.act(sensors, notes[name])
            assert memory is not None
            self._memories[name][decisions.slot] = memory
        return outputs  # the actor's, which comes last
