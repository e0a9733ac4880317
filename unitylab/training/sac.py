"""Soft Actor-Critic (Haarnoja et al., 2018), with discrete branches as in Christodoulou (2019)."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from unitylab.data.columns import Array
from unitylab.data.transitions import Transitions
from unitylab.envs.environment import Environment
from unitylab.envs.jobs import Job
from unitylab.training.adam import Adam
from unitylab.training.cloning import Cloning
from unitylab.training.curriculum import Curriculum
from unitylab.training.demos import Demos
from unitylab.training.learner import Learner
from unitylab.training.minibatches import Minibatch
from unitylab.training.networks.actor import Distribution
from unitylab.training.networks.critic import ValueHeads
from unitylab.training.networks.soft import Estimator, SoftActor, StateValue, squashed_log_prob
from unitylab.training.replay import Replay
from unitylab.training.rewards.learned import one_hot
from unitylab.training.rewards.signal import RewardSignal
from unitylab.training.rewards.unit import RewardUnit
from unitylab.training.settings import Network, SACHyperparameters
from unitylab.training.tensors import seeded, to_tensor, to_tensors

# Experience reaches the replay buffer in runs, as each run costs one more frame than it has transitions.
_STEPS_PER_RUN, _LEAST_STEPS_PER_UPDATE = 8, 256
_REFILL_STEPS = 4096


class SAC(Learner):
    """Learns from replayed experience, so it needs fewer steps than PPO, and more time for each.

    `rewards=None` means the environment's reward alone. Hyperparameters have ML-Agents' names, such as
    `learning_rate`, `buffer_size` and `steps_per_update`. `model.hyperparameters` shows them all.
    """

    hyperparameters: SACHyperparameters
    _actor_class = SoftActor
    _fixed_settings = ("init_entcoef",)

    def __init__(
        self,
        env: Environment,
        behavior: str | None = None,
        *,
        seed: int = 0,
        rewards: Iterable[RewardSignal] | None = None,
        network: Network | None = None,
        cloning: Cloning | Demos | None = None,
        curriculum: Curriculum | None = None,
        device: str | torch.device = "auto",
        **hyperparameters: Any,
    ) -> None:
        super().__init__(env, behavior, seed, rewards, network, cloning, curriculum, device)
        self.hyperparameters = SACHyperparameters(**hyperparameters)
        actions, names = self.spec.action_spec, self.rewards.names
        with seeded(self._rng):
            self._value = StateValue(self.spec, self.network, names).to(self.device)
            # A Q takes the continuous action as input, and has an output for each discrete option.
            inputs, outputs = self._value.size + actions.continuous_size, sum(actions.discrete_branches) or 1
            self._q1, self._q2 = (
                Estimator(inputs, self.network, names, outputs).to(self.device) for _ in "12"
            )
        self._target = copy.deepcopy(self._value).requires_grad_(False)
        if self.network.memory and self._value.body:
            self._collector.policy.companions["critic_memory"] = self._value.body

        # One temperature for the continuous actions, and one for each branch.
        wanted = [-actions.continuous_size] * bool(actions.continuous_size)
        wanted_entropies = wanted + [0.2 * math.log(size) for size in actions.discrete_branches]
        self._wanted_entropies = torch.tensor(wanted_entropies, dtype=torch.float32, device=self.device)
        start = math.log(self.hyperparameters.init_entcoef)
        self._temperatures = nn.ParameterDict({"log": torch.full_like(self._wanted_entropies, start)})

        self._actor_optimizer = Adam([*self.actor.parameters(), *self._temperatures.parameters()], "policy")
        self._new_critic_optimizer()
        self._replay = Replay(self.network.memory.sequence_length if self.network.memory else 1)
        self._steps_per_agent = max(
            _STEPS_PER_RUN, self.network.memory.sequence_length if self.network.memory else 0
        )
        self._reward_unit, self._unit_outdated = RewardUnit(), False
        self._updates_owed = self._signal_updates_owed = 0.0
        self._refill = 0  # steps to gather before learning resumes, after a load without the replay buffer

    def _steps_until_update(self) -> int:
        if self._updates_owed >= 1:
            return 0
        settings = self.hyperparameters
        enough = max(_LEAST_STEPS_PER_UPDATE, settings.steps_per_update, self._steps_per_agent * self._agents)
        return max(
            max(math.ceil(enough), self._refill) - len(self._collector.buffer),
            settings.buffer_init_steps - self.steps,
        )

    def _learning(self) -> Job[None]:
        settings = self.hyperparameters
        self._replay.name_sensors(self._current_spec)
        self._replay.repay(self._reward_watch.shaping)
        if self._updates_owed < 1:
            self._store_experience()
        self._match_heads(self.rewards.names)
        if self._unit_outdated:
            self._fit_unit(
                max(float(abs(self.rewards.rewards_for(one)).max()) for _, one in self._replay.batches())
            )
            self._unit_outdated = False
        while self._updates_owed >= 1:
            yield 0.0
            self._updates_owed -= 1
            minibatch = self._replay.sample(settings.batch_size, self._rng)
            self._scoreboard.note(self._gradient_step(minibatch))
            self._signal_updates_owed += settings.steps_per_update / settings.steps_per_signal_update
            while self._signal_updates_owed >= 1:
                self._signal_updates_owed -= 1
                self._scoreboard.note(self.rewards.update(self._replay, minibatch.rows))

    def _store_experience(self) -> None:
        settings = self.hyperparameters
        runs, notes = self._collector.buffer.drain()
        runs = self._reward_watch.repaid(runs)
        self.actor.senses.update([torch.from_numpy(sensor) for sensor in runs.frames.sensors])
        memories = {name: values for name, values in notes.items() if name.endswith("memory")}
        self._replay.add(runs, memories, settings.buffer_size)
        self._take_note_of(runs)
        counted = min(len(runs) - self._refill, self.steps - settings.buffer_init_steps)
        self._refill = 0
        self._updates_owed = max(1.0, self._updates_owed + counted / settings.steps_per_update)

    def _gradient_step(self, minibatch: Minibatch) -> dict[str, float]:
        batch, learning_rate = self._replay.transitions(minibatch.rows), self._learning_rate()
        rewards = self.rewards.rewards_for(batch)  # worked out afresh, as the signals keep learning
        unit = self._fit_unit(max(self._reward_unit.largest, float(abs(rewards).max())))
        discounts = self.rewards.gammas * ~(batch.terminated[:, None] & self.rewards.episodic)
        policy, features, next_values = self._replay_states(batch, minibatch)
        taken, chosen = self._as_taken(batch)

        # Both Qs learn the reward plus the discounted value of the next state.
        q_target = to_tensor(rewards / unit, self.device) + to_tensor(discounts, self.device) * next_values
        q_input = torch.cat([features, taken], dim=1)
        q1_loss, q2_loss = (
            ((q(q_input) * chosen).sum(2) - q_target).square().mean() for q in (self._q1, self._q2)
        )

        # What the policy would do now, and the bonus that it earns for staying random.
        action, shares, entropies = self._reconsider(policy)
        q_input = torch.cat([features.detach(), action], dim=1)
        q = (torch.minimum(self._q1(q_input), self._q2(q_input)) * shares).sum(2)
        log_temperatures = self._temperatures["log"]
        soft_value = q + (log_temperatures.detach().exp() * entropies).sum(1, keepdim=True)

        # V learns that soft value, the policy raises it, and each temperature steers towards its entropy.
        value_loss = (self._value.estimate(features)[..., 0] - soft_value.detach()).square().mean()
        policy_loss = -soft_value.mean()
        temperature_loss = (log_temperatures * (entropies.detach().mean(0) - self._wanted_entropies)).sum()
        self._actor_optimizer.minimize(policy_loss + temperature_loss, learning_rate)
        self._critic_optimizer.minimize(q1_loss + q2_loss + value_loss, learning_rate)
        with torch.no_grad():
            torch._foreach_lerp_(self._target_weights, self._value_weights, self.hyperparameters.tau)

        return {
            "loss/policy": policy_loss.item() * unit,
            "loss/value": value_loss.item() * unit**2,
            "loss/q1": q1_loss.item() * unit**2,
            "loss/q2": q2_loss.item() * unit**2,
            "entropy": entropies.sum(1).mean().item(),
            "temperature": log_temperatures.exp().mean().item() * unit,
            "learning_rate": learning_rate,
            **self._reward_means(rewards),
            **self._value_means(next_values.numpy(force=True) * unit),
        }

    @torch.no_grad()
    def _fit_unit(self, largest_reward: float) -> float:
        """When the unit grows, the values that were learned keep their worth."""
        unit = self._reward_unit
        before, learned, unit.largest = unit.size, unit.largest > 0, largest_reward
        if learned and unit.size > before:
            for weights in nn.ModuleList(self._signal_heads()).parameters():
                weights.mul_(before / unit.size)
        return unit.size

    def _on_new_task(self) -> None:
        super()._on_new_task()
        self._unit_outdated = True

    def _replay_states(self, batch: Transitions, minibatch: Minibatch) -> tuple[Distribution, Tensor, Tensor]:
        """The policy and the critics' features in each state, and the target's value of the next one."""
        assert self._replay.rows is not None
        rows, lengths = minibatch
        memories = {
            name: to_tensor(kept[rows], self.device) for name, kept in self._replay.rows.memories.items()
        }
        inputs = self.actor.senses(to_tensors(batch.before.sensors, self.device))
        thought, _ = self.actor.body(inputs, memories.get("memory"), lengths)
        policy = self.actor.distribution(thought, to_tensor(batch.before.mask, self.device))
        memory = memories.get("critic_memory")
        features = self._value.features(inputs, memory, lengths)
        with torch.no_grad():
            if self._target.body and memory is not None:
                _, memory = self._target.body(inputs, memory)  # the next states start one step further on
            next_inputs = self.actor.senses(to_tensors(batch.after.sensors, self.device))
            next_values = self._target.estimate(self._target.features(next_inputs, memory, lengths))[..., 0]
        return policy, features, next_values

    def _as_taken(self, batch: Transitions) -> tuple[Tensor, Tensor | float]:
        """The continuous action, and weights over a Q's outputs that average the options chosen."""
        taken, actions = to_tensor(batch.actions.continuous, self.device), self.spec.action_spec
        if not actions.discrete_size:
            return taken, 1.0
        chosen: Array = one_hot(actions, batch.actions.discrete) / np.float32(actions.discrete_size)
        return taken, to_tensor(chosen, self.device)[:, None]

    def _reconsider(self, policy: Distribution) -> tuple[Tensor, Tensor | float, Tensor]:
        """Like `_as_taken`, for a fresh sample and the options' chances; then (rows, parts) entropies."""
        entropies = [-(branch.exp() * branch).sum(1) for branch in policy.branches]
        shares = torch.cat(policy.branches, dim=1).exp()[:, None] / len(entropies) if entropies else 1.0
        if policy.mean is None:
            return entropies[0].new_zeros(len(entropies[0]), 0), shares, torch.stack(entropies, dim=1)
        raw = policy.sample_raw(self._rng)
        return (
            self.actor.squash(raw),
            shares,
            torch.stack([-squashed_log_prob(policy, raw), *entropies], dim=1),
        )

    def _values_along(self, inputs: list[Tensor], memory: Tensor, lengths: Array) -> Tensor:
        features = self._value.features(inputs, memory, lengths)
        return self._value.estimate(features)[..., 0] * self._reward_unit.size

    def _signal_heads(self) -> list[ValueHeads]:
        return [self._value.estimate.heads, self._q1.heads, self._q2.heads, self._target.estimate.heads]

    def _new_critic_optimizer(self) -> None:
        self._target.requires_grad_(False)
        self._value_weights: list[Tensor] = list(self._value.parameters())
        self._target_weights: list[Tensor] = list(self._target.parameters())
        self._critic_optimizer = Adam(nn.ModuleList([self._value, self._q1, self._q2]).parameters(), "critic")

    def _stateful(self) -> dict[str, Any]:
        names = ["value", "q1", "q2", "target", "temperatures", "reward_unit"]
        names += ["actor_optimizer", "critic_optimizer"]
        return {**super()._stateful(), **{name: getattr(self, f"_{name}") for name in names}}

    def _state(self) -> dict[str, Any]:
        wanted = self.hyperparameters.save_replay_buffer and len(self._replay)
        replay = self._replay.oldest_first(self.hyperparameters.buffer_size) if wanted else None
        return {
            **super()._state(),
            "replay": replay,
            "unit_outdated": self._unit_outdated,
            "owed": [self._updates_owed % 1, self._signal_updates_owed],
        }

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._unit_outdated = state["unit_outdated"]
        self._updates_owed, self._signal_updates_owed = state["owed"]
        if state["replay"] is None:  # learning from the first few steps alone would undo the rest
            self._refill = min(self.steps, _REFILL_STEPS)
        else:
            self._replay.extend(state["replay"], self.hyperparameters.buffer_size)
