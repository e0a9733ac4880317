"""MA-POCA (Cohen et al., 2021): PPO for groups, whose members may leave before the group is paid."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from unitylab.data.columns import Array
from unitylab.data.errors import UsageError
from unitylab.data.shaping import GROUP
from unitylab.training.algorithms.ppo import PPO, clipped_values, diagnostics
from unitylab.training.buffers.batch import Batch
from unitylab.training.buffers.groups import GroupBatch, groups_of, mates_of
from unitylab.training.buffers.minibatches import Minibatch, Selection, chunks
from unitylab.training.buffers.rollout import Rollout
from unitylab.training.devices import evaluating, to_array
from unitylab.training.networks.group_critic import GroupCritic
from unitylab.training.returns import chopped, generalized_advantages
from unitylab.training.rewards.extrinsic import Extrinsic
from unitylab.training.schedules import Settling, scheduled
from unitylab.training.settings import PPOHyperparameters


class POCA(PPO):
    """PPO's interface and actor, with a critic that sees the whole group.

    Each member learns from the group's reward and from all its members' own, even after it has left.
    """

    learns_in_groups = True
    critic: Any
    collected_batch: Any

    def setup(self) -> None:
        if self.hyperparameters.shared_critic:
            raise UsageError("POCA's critic sees the whole group, so it cannot share the actor's body.")
        self.critic = GroupCritic(self.actor.normalizer, self.spec, self.network, self.rewards.names)
        self.settling, self.collected_batch = Settling(), None

    def advantages(self, rollout: Rollout) -> Batch:
        runs, notes, settings = rollout.trajectories, dict(rollout.notes), self.hyperparameters
        if self.collected_batch and self.collected_batch.rollout is rollout:  # `collect` has done it
            return self.collected_batch
        if not (notes["meeting"] >= 0).any():
            raise UsageError(
                f"No agent of {self.behavior} is in a group, so POCA has nothing to add. In Unity, "
                "register them with a SimpleMultiAgentGroup; in a scene, give ul.Role(group=0). Or "
                "use ul.PPO."
            )
        mates, ended = mates_of(notes.pop("meeting")), runs.moves.terminated
        values, baselines = self._estimates(rollout, runs.frame_of, mates)
        rewards, is_shared = self._team_rewards(rollout, mates)

        # What follows a step is valued by those who are still there, and by nobody who has left.
        staying = np.where((mates >= 0) & ~ended[mates], mates, -1)
        next_values, lasts = np.roll(values, -1, axis=0), runs.starts + runs.lengths - 1
        going_on = np.where(ended[:, None], np.where(mates == mates[:, :1], mates, -1), staying)
        next_values[lasts] = self._estimates(rollout, runs.frame_of + 1, going_on[lasts])[0]
        next_values[ended[:, None] & self.rewards.episodic] = 0
        lengths = chopped(runs.lengths, settings.time_horizon)
        returns = values + generalized_advantages(
            rewards, values, next_values, lengths, self.rewards.gammas, settings.lambd
        )

        # A member that leaves is owed whatever the others go on to earn.
        heirs = staying.max(1)
        returns = np.where((ended & (heirs >= 0))[:, None] & is_shared, returns[heirs], returns)
        # If their step was still open when the buffer filled, that is not known yet.
        is_unknown = ended & (heirs < 0) & ((mates >= 0).sum(1) < notes.pop("attendance"))
        returns[is_unknown] = baselines[is_unknown]

        self.critic.heads.follow(returns)
        self.trainer.statistics.note(
            {
                f"baseline/{name}": float(mean)
                for name, mean in zip(self.rewards.names, baselines.mean(0), strict=True)
            }
        )
        log_probs = notes.pop("log_probs")
        return GroupBatch(
            runs, self.rewards.names, rewards, values, returns, log_probs, notes, baselines, mates, rollout
        )

    def loss(self, batch: Minibatch) -> dict[str, Tensor]:
        """Name → scalar. `batch.groups` holds each row's mates, and its advantage is over its baseline."""
        settings = self.hyperparameters
        epsilon = scheduled(settings.epsilon_schedule, settings.epsilon, 0.1, self.progress)
        beta = scheduled(settings.beta_schedule, settings.beta, 1e-5, self.progress)

        # The policy, as in PPO. It sees its own observations only.
        policy = self.actor(batch.obs, batch.masks, batch.memory, batch.lengths)
        ratios = (policy.log_prob(batch.actions) - batch.log_probs).exp()
        advantages = batch.advantages.unsqueeze(1)
        surrogate = torch.minimum(ratios * advantages, ratios.clamp(1 - epsilon, 1 + epsilon) * advantages)

        # The critic predicts the group's return twice: before anybody acts, and once the mates have.
        heads = self.critic.heads
        (values, baselines), returns = self.critic(batch.groups), heads.standardized(batch.returns)
        if settings.clip_values:
            reach = epsilon / heads.std
            values = clipped_values(values, heads.standardized(batch.values), returns, reach)
            baselines = clipped_values(baselines, heads.standardized(batch.baselines), returns, reach)

        entropy = policy.mean_entropy()
        self.log(
            entropy=entropy,
            epsilon=epsilon,
            beta=beta,
            baseline_error=((baselines - returns) * heads.std).detach().square().mean(),
            **diagnostics(ratios, values, returns, heads.std, epsilon),
        )
        return {
            "policy": -surrogate.mean(),
            "value": mse_loss(values, returns) * 0.5,
            "baseline": mse_loss(baselines, returns) * 0.25,
            "entropy": entropy * -(beta if advantages.any() else 0.0),
        }

    def minibatches(self, batch: Any) -> list[Selection]:
        """Mates stay together, so that the critic encodes each of them once. Sequences cannot."""
        if self.network.memory:
            return super().minibatches(batch)
        rows = np.argsort(self.rng.random(len(batch))[batch.mates.max(1)], kind="stable")
        count = max(1, len(batch) // self.hyperparameters.batch_size)
        return [Selection(part, None) for part in np.array_split(rows, count)]

    # What the Learner asks of an algorithm.

    def choose_hyperparameters(self, given: dict[str, Any], agents: int) -> PPOHyperparameters:
        if given.get("learning_rate_schedule") == "adaptive":
            raise UsageError("POCA's learning_rate_schedule is 'constant' or 'linear'.")
        return super().choose_hyperparameters(
            {"shared_critic": False, "learning_rate_schedule": "constant", **given}, agents
        )

    @property
    def critic_body(self) -> None:
        return None

    def values(self, obs: list[Tensor], memory: Tensor | None, lengths: Array | None) -> dict[str, Tensor]:
        return {}  # one member's observations have no value by themselves

    def _estimates(self, rollout: Rollout, frame_of: Array, mates: Array) -> tuple[Array, Array]:
        """The values and the baselines of these rows of `mates`, at these frames."""
        runs, parts = rollout.trajectories, np.empty((2, len(mates), len(self.rewards)), np.float32)
        actions, memory, order = (
            np.asarray(runs.moves.actions),
            rollout.notes.get("memory"),
            np.argsort(mates.max(1)),
        )
        self.critic.normalizer = self.actor.normalizer
        with evaluating(self.critic):
            for rows in (order[chunk] for chunk in chunks(len(mates))):
                groups = groups_of(runs.frames, frame_of, actions, memory, mates[rows], self.device)
                parts[:, rows] = to_array(self.critic.heads.in_reward_units(torch.stack(self.critic(groups))))
        return parts[0], parts[1]

    def _team_rewards(self, rollout: Rollout, mates: Array) -> tuple[Array, Array]:
        """Every member's own reward, and the group's once. Signals such as curiosity stay each member's."""
        rewards, moves, is_there = rollout.rewards.copy(), rollout.trajectories.moves, mates >= 0
        is_shared = np.array([isinstance(signal, Extrinsic) for signal in self.rewards])
        for column, signal in enumerate(self.rewards):
            if isinstance(signal, Extrinsic):
                terms = signal.shaping.apply(rollout.transitions)[1] if signal.shaping else moves.terms
                groups = (signal.strength * terms.get(GROUP, np.zeros(len(moves))))[mates] * is_there
                own = (rewards[mates, column] * is_there - groups).sum(1)
                # One that left a moment earlier than the others was not paid with them.
                rewards[:, column] = own + np.take_along_axis(groups, abs(groups).argmax(1)[:, None], 1)[:, 0]
        return rewards, is_shared
