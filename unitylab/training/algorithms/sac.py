"""Soft Actor-Critic (Haarnoja et al., 2018), with discrete branches as in Christodoulou (2019)."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from unitylab.data.columns import Array
from unitylab.data.transitions import Transitions
from unitylab.training.buffers.minibatches import Minibatch
from unitylab.training.buffers.replay import ReplayBuffer
from unitylab.training.buffers.rollout import Rollout
from unitylab.training.learner import Learner
from unitylab.training.networks.body import Body
from unitylab.training.networks.soft import Estimator, SoftActor, StateValue, log_tanh_derivative
from unitylab.training.optimizer import Adam, minimize
from unitylab.training.rewards.unit import RewardUnit
from unitylab.training.settings import SACHyperparameters

# Experience reaches the replay buffer in runs, as each run costs one more frame than it has transitions.
_STEPS_PER_RUN, _LEAST_ROLLOUT = 8, 256
_REFILL_STEPS = 4096


class SAC(Learner):
    """Learns from replayed experience, so it needs fewer steps than PPO, and more time for each.

    `rewards=None` means the environment's reward alone. Hyperparameters have ML-Agents' names, such as
    `learning_rate`, `buffer_size` and `steps_per_update`. `model.hyperparameters` shows them all.
    """

    hyperparameters: SACHyperparameters
    hyperparameter_class = SACHyperparameters
    fixed_hyperparameters = ("init_entcoef",)
    made_in_setup = ("value", "replay")
    actor_class = SoftActor
    critic_optimizer: Adam

    def setup(self) -> None:
        actions, signals = self.spec.action_spec, self.rewards.names
        # One temperature for the continuous actions, and one for each branch. Each aims at an entropy.
        wanted = [-actions.continuous_size] * bool(actions.continuous_size)
        self._wanted_entropies = wanted + [0.2 * math.log(size) for size in actions.discrete_branches]
        start = torch.full((len(self._wanted_entropies),), math.log(self.hyperparameters.init_entcoef))
        self.temperatures = nn.ParameterDict({"log": start})

        self.value = StateValue(self.spec, self.network, signals)
        # A Q takes the continuous action as input, and has an output for each discrete option.
        inputs, outputs = self.value.size + actions.continuous_size, sum(actions.discrete_branches) or 1
        self.q1, self.q2 = (Estimator(inputs, self.network, signals, outputs) for _ in range(2))
        self.target = copy.deepcopy(self.value).requires_grad_(False)

        self.replay = ReplayBuffer(self)
        self.reward_unit, self._unit_outdated = RewardUnit(), False
        self._steps_owed = self._signal_steps_owed = 0.0  # gradient steps that experience has earned

    def learn(self, rollout: Rollout) -> Iterator[dict[str, float]]:
        settings = self.hyperparameters
        earning = min(len(rollout) - self._refill(len(rollout)), self.steps - settings.buffer_init_steps)
        steps, self._steps_owed = divmod(max(1.0, self._steps_owed + earning / settings.steps_per_update), 1)
        self._signal_steps_owed += steps * settings.steps_per_update / settings.steps_per_signal_update
        self.replay.add(rollout)
        self._fit_unit(rollout)
        pairs = list(zip(self.target.parameters(), self.value.parameters(), strict=True))
        statistics = list(zip(self.target.buffers(), self.value.buffers(), strict=True))  # of batch norms
        for _ in range(int(steps)):
            yield {}  # Interrupt and other cells get their turn here
            batch = self.replay.sample()
            # Both losses need these, and with a camera they are most of the work.
            features = self.value.features(
                self.actor.normalizer(batch.obs), batch.critic_memory, batch.lengths
            )
            vars(batch).update(features=features)
            minimize(self.optimizer, self.total_loss(self.actor_loss(batch)))
            minimize(self.critic_optimizer, self.total_loss(self.critic_loss(batch)))
            with torch.no_grad():
                for slow, quick in pairs:
                    slow.lerp_(quick, settings.tau)
                for theirs, ours in statistics:
                    theirs.copy_(ours)

    def actor_loss(self, batch: Minibatch) -> dict[str, Tensor]:
        """Raise the soft value: what the Qs promise, plus a bonus for staying random. `batch` keeps it."""
        policy = self.actor(batch.obs, batch.masks, batch.memory, batch.lengths)
        continuous = policy.mean.shape[1]
        raw, entropies = policy.mean, policy.entropy()[:, continuous:]
        if continuous:  # a squashed Gaussian's entropy has no formula, so one sample stands for it
            sample = policy.sample(self.rng)
            raw = sample[:, :continuous]
            surprise = log_tanh_derivative(raw) - policy.log_prob(sample)[:, :continuous]
            entropies = torch.cat([surprise.sum(1, keepdim=True), entropies], dim=1)
        shares = [branch.exp() for branch in policy.branches]
        q = self._over_options(
            torch.minimum(*self._qs(batch.features.detach(), self.actor.squash(raw))), shares
        )

        log_temperatures = self.temperatures["log"]
        temperatures, entropy = log_temperatures.detach().exp(), entropies.detach().mean(0)
        soft_values = q + (temperatures * entropies).sum(1, keepdim=True)
        vars(batch).update(soft_values=soft_values.detach())
        self.log(entropy=entropy.sum(), temperature=temperatures.mean() * self.reward_unit.size)
        excess = entropy - entropy.new_tensor(self._wanted_entropies)
        return {"policy": -soft_values.mean(), "temperature": log_temperatures @ excess}

    def critic_loss(self, batch: Minibatch) -> dict[str, Tensor]:
        """Both Qs learn the reward plus the discounted value of the next state. V learns the soft value."""
        with torch.no_grad():
            memory = batch.critic_memory
            if self.target.body and memory is not None:  # the next states start one step further on
                _, memory = self.target.body(self.actor.normalizer(batch.obs), memory)
            next_features = self.target.features(self.actor.normalizer(batch.next_obs), memory, batch.lengths)
            next_values = self.target.estimate(next_features)[..., 0]
            targets = batch.rewards / self.reward_unit.size + batch.discounts * next_values

        actions = self.spec.action_spec
        taken, options = batch.actions.tensor_split([actions.continuous_size], dim=1)
        chosen = [
            one_hot(options[:, index].long(), size) for index, size in enumerate(actions.discrete_branches)
        ]
        q1, q2 = (self._over_options(q, chosen) for q in self._qs(batch.features, taken.float()))
        means = (next_values.mean(0) * self.reward_unit.size).tolist()
        self.log(**{f"value/{name}": mean for name, mean in zip(self.rewards.names, means, strict=True)})
        return {
            "q1": (q1 - targets).square().mean(),
            "q2": (q2 - targets).square().mean(),
            "value": (self.value.estimate(batch.features)[..., 0] - batch.soft_values).square().mean(),
        }

    def _qs(self, features: Tensor, continuous: Tensor) -> tuple[Tensor, Tensor]:
        """(rows, signals, options) each."""
        inputs = torch.cat([features, continuous], dim=1)
        return self.q1(inputs), self.q2(inputs)

    @staticmethod
    def _over_options(q: Tensor, shares: list[Tensor]) -> Tensor:
        """(rows, signals): each branch's options weighted by their `shares`, and the mean over branches."""
        return (q * torch.cat(shares, dim=1)[:, None]).sum(2) / len(shares) if shares else q[..., 0]

    @torch.no_grad()
    def _fit_unit(self, rollout: Rollout) -> None:
        """When the unit grows, the values that were learned keep their worth."""
        unit, before = self.reward_unit, copy.copy(self.reward_unit)
        unit.largest = max(unit.largest, float(abs(rollout.rewards).max()))
        if self._unit_outdated:
            unit.largest = max(
                float(abs(self.rewards.rewards_for(one)).max()) for _, one in self.replay.batches()
            )
            self._unit_outdated = False
        if before.largest and unit.size > before.size:
            for estimator in (self.value.estimate, self.target.estimate, self.q1, self.q2):
                for weights in estimator.heads.parameters():
                    weights.mul_(before.size / unit.size)

    def _refill(self, gathered: int) -> int:
        """After a load without the replay buffer, learning from the first few steps would undo the rest."""
        return 0 if len(self.replay) else min(self.steps - gathered, _REFILL_STEPS)

    # What the Learner asks of an algorithm.

    @property
    def rollout_size(self) -> int:
        settings, memory, gathered = self.hyperparameters, self.network.memory, self.trainer.gathered
        whole_runs = max(_STEPS_PER_RUN, memory.sequence_length if memory else 0) * self.trainer.agents
        enough = max(_LEAST_ROLLOUT, math.ceil(settings.steps_per_update), whole_runs)
        return max(enough, self._refill(gathered), settings.buffer_init_steps - (self.steps - gathered))

    def parameters_by_optimizer(self) -> dict[str, list[Tensor]]:
        """Modules that a subclass adds belong to both."""
        return {
            "optimizer": self.parameters(without=[self.value, self.q1, self.q2, self.target]),
            "critic_optimizer": self.parameters(without=[self.actor, self.temperatures, self.target]),
        }

    def batches_for_signals(self, rollout: Rollout) -> Iterator[Transitions]:
        steps, self._signal_steps_owed = divmod(self._signal_steps_owed, 1)
        return (self.replay.sample().transitions for _ in range(int(steps)))

    @property
    def critic_body(self) -> Body | None:
        return self.value.body

    def values(self, obs: list[Tensor], memory: Tensor | None, lengths: Array | None) -> dict[str, Tensor]:
        values = self.value.estimate(self.value.features(self.actor.normalizer(obs), memory, lengths))[..., 0]
        return dict(zip(self.value.estimate.heads.names, values.T * self.reward_unit.size, strict=True))

    def on_new_task(self) -> None:
        self._unit_outdated = True
