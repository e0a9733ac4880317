"""Proximal Policy Optimization (Schulman et al., 2017)."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from unitylab.data.columns import Array, take
from unitylab.data.errors import TrainingError, UsageError
from unitylab.data.transitions import Trajectories
from unitylab.envs.environment import Environment, stepper_of
from unitylab.envs.jobs import Job, run
from unitylab.training.acting import Notes
from unitylab.training.adam import Adam
from unitylab.training.batch import Batch, Update
from unitylab.training.chances import Chances, chances_of
from unitylab.training.cloning import Cloning
from unitylab.training.curriculum import Curriculum
from unitylab.training.defaults import ppo_defaults
from unitylab.training.demos import Demos
from unitylab.training.learner import Learner
from unitylab.training.loop import collecting, driving
from unitylab.training.losses import policy_loss, value_loss
from unitylab.training.minibatches import Minibatch, chunks, deal
from unitylab.training.networks.body import Body
from unitylab.training.networks.critic import NormalizedValueHeads, ValueHeads
from unitylab.training.networks.towers import Outputs, Tower, tower
from unitylab.training.returns import chopped, generalized_advantages
from unitylab.training.rewards.signal import RewardSignal
from unitylab.training.schedules import Settling, scheduled
from unitylab.training.settings import Network, PPOHyperparameters
from unitylab.training.tensors import seeded
from unitylab.training.threads import for_each, threads_for

_LARGE = 2**23  # rows × weights in a minibatch
_MOST_KL = 0.1  # under the adaptive schedule, an update stops once the policy has moved this far


class PPO(Learner):
    """Learns from a batch of fresh experience, in steps small enough to trust.

    `rewards=None` means the environment's reward alone. Hyperparameters have ML-Agents' names, such as
    `learning_rate`, `batch_size` and `buffer_size`. `model.hyperparameters` shows them all.
    """

    hyperparameters: PPOHyperparameters
    _fixed_settings = ("shared_critic",)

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
        self.hyperparameters = ppo_defaults(self.spec, self.network, self._agents, hyperparameters)
        with seeded(self._rng):
            shared = self.hyperparameters.shared_critic
            self._critic_body = self.actor.body if shared else Body(self.spec, self.network).to(self.device)
            self._value_heads = NormalizedValueHeads(self._critic_body.size, self.rewards.names)
            self._value_heads.to(self.device)
        self._critic_memory = "memory" if shared else "critic_memory"
        if self.network.memory and not shared:
            self._collector.policy.companions[self._critic_memory] = self._critic_body
        self._new_critic_optimizer()
        self._settling = Settling()
        self._unwound: tuple[Trajectories, Notes] | None = None
        self._batch: Batch | None = None
        self._minibatches: list[Minibatch] = []  # still to be learned from `_batch`

    def collect(self, *, train_mode: bool | None = None) -> Batch:
        """The first half of an iteration: fill the buffer and work out its advantages.

        Until `update` has used the batch or the reward changes, calling this again returns the same one.
        """
        run(self._collecting(train_mode))
        assert self._batch is not None
        return self._batch

    def update(self) -> Update:
        """The second half: learn from the collected batch, then discard it."""
        if self.env and not self.env.closed:
            stepper_of(self.env).take_over()  # this model may be training in the background
        if self._batch is None:
            raise UsageError(
                "There is no batch to learn from, as PPO uses each once. Call model.collect() first."
            )
        with threads_for(self.spec):
            run(self._updating())
        record = self.history[-1]
        return Update(record["loss/policy"], record["loss/value"], record["entropy"], record["clip_fraction"])

    def _steps_until_update(self) -> int:
        if self._batch or self._unwound:
            return 0
        return self.hyperparameters.buffer_size - len(self._collector.buffer)

    def _collecting(self, train_mode: bool | None) -> Job[None]:
        with driving([self], train_mode) as stepper:
            if self._batch is None:
                yield from collecting(stepper, self)
                self._prepare_batch()

    def _learning(self) -> Job[None]:
        batch = self._batch or self._prepare_batch()
        settings = self.hyperparameters
        if not self._minibatches:
            for _ in range(settings.num_epoch):
                self._minibatches += deal(
                    batch.trajectories.lengths, settings.batch_size, self.network.memory, self._rng
                )
        towers = self._towers()
        while self._minibatches:
            yield 0.0
            minibatch = self._minibatches.pop()
            try:
                self._scoreboard.note(figures := self._gradient_step(batch, minibatch, towers))
                self._scoreboard.note(self.rewards.update(batch.trajectories, minibatch.rows))
            except TrainingError:
                self._batch, self._minibatches = None, []  # it would only fail again
                raise
            if figures["kl"] > _MOST_KL and settings.learning_rate_schedule == "adaptive":
                self._minibatches = []  # clipping takes away the gain from moving on, but is no brake
        self._batch = None

    def _prepare_batch(self) -> Batch:
        # Held until the batch is made, so that a reward function that raises costs no experience.
        runs, notes = self._unwound = self._unwound or self._collector.buffer.drain()
        runs, notes = self._unwound = self._reward_watch.repaid(runs), notes
        rewards = self.rewards.earned(runs)
        self._unwound = None
        self._match_heads(self.rewards.names)
        if self._settling.factor > 0.5:  # rescaling the inputs changes a policy as much as learning does
            self.actor.senses.update([torch.from_numpy(sensor) for sensor in runs.frames.sensors])

        values, next_values = self._values(runs, notes)
        next_values[runs.moves.terminated[:, None] & self.rewards.episodic] = 0
        lengths = chopped(runs.lengths, self.hyperparameters.time_horizon)
        advantages = generalized_advantages(
            rewards, values, next_values, lengths, self.rewards.gammas, self.hyperparameters.lambd
        )

        self._take_note_of(runs)
        self._value_heads.follow(values + advantages)
        if self.hyperparameters.learning_rate_schedule == "adaptive":
            task = self.rewards.episodic  # curiosity fades by design, which is no sign of success
            self._settling.follow(advantages[:, task].sum(1), rewards[:, task].sum(1), runs.moves.terminated)
        else:
            self._settling = Settling()
        self._scoreboard.note(self._reward_means(rewards) | self._value_means(values))
        log_probs = _log_probs_when_taken(runs, notes)
        self._batch = Batch(runs, self.rewards.names, rewards, values, values + advantages, log_probs, notes)
        return self._batch

    def _gradient_step(
        self, batch: Batch, minibatch: Minibatch, towers: dict[str, Tower]
    ) -> dict[str, float]:
        """Forwards through each network, from its losses back to its weights, and one step of Adam."""
        settings, progress = self.hyperparameters, self._progress
        figures = dict.fromkeys(["loss/policy", "loss/value", "entropy", "clip_fraction", "kl"], 0.0)
        figures["learning_rate"] = self._learning_rate() * self._settling.factor
        figures["epsilon"] = epsilon = scheduled(settings.epsilon_schedule, settings.epsilon, 0.1, progress)
        figures["beta"] = beta = scheduled(settings.beta_schedule, settings.beta, 1e-5, progress)
        old = batch._experience(minibatch.rows)
        # Where nothing has been paid, entropy alone would wipe out the policy at Adam's full pace.
        if not np.count_nonzero(old.advantages):
            beta = 0.0

        def actor_slopes(outputs: Outputs) -> Outputs:
            policy = chances_of(self.spec.action_spec, outputs, old.forbidden)
            log_ratios = policy.log_probs(old.raw_actions, old.discrete_actions) - old.log_probs
            ratios = np.exp(log_ratios)
            figures["kl"] = float((ratios - 1 - log_ratios).sum() / ratios.size)
            figures["loss/policy"], slopes = policy_loss(ratios, old.advantages, epsilon)
            figures["entropy"] = policy.entropy()
            figures["clip_fraction"] = np.count_nonzero(abs(ratios - 1) > epsilon) / ratios.size
            weights = self._settling.factor * slopes * ratios  # the chain rule, back through exp
            return policy.slopes(old.raw_actions, old.discrete_actions, weights, beta)

        def critic_slopes(outputs: Outputs) -> Outputs:
            mean, std = self._value_heads.scale()
            reach = epsilon / std if settings.clip_values else None
            returns, old_values = (old.returns - mean) / std, (old.values - mean) / std
            losses, slopes = value_loss(outputs["values"], returns, old_values, reach)
            figures["loss/value"] = float((losses * std.astype(float) ** 2).mean())  # in the reward's units
            return {"values": 0.5 * slopes}

        def find_gradients(name: str) -> None:
            remembered = old.memories.get(name)
            outputs, _, backward = towers[name].forward(old.sensors, remembered, minibatch.lengths)
            with np.errstate(all="ignore"):  # the optimiser reports what is not finite
                slopes = actor_slopes(outputs) if "mean" in outputs or "logits" in outputs else {}
                slopes |= critic_slopes(outputs) if "values" in outputs else {}
            backward(slopes, self._optimizer)

        is_large = len(minibatch.rows) * self._optimizer.size >= _LARGE and self.device.type == "cpu"
        for_each(find_gradients, list(towers), side_by_side=is_large)
        self._optimizer.step(figures["loss/policy"] + figures["loss/value"], figures["learning_rate"])
        return figures

    def _towers(self) -> dict[str, Tower]:
        """The networks to be trained, each under the name of its memory."""
        actor, values = self.actor, {"values": self._value_heads.layer}
        if self.hyperparameters.shared_critic:
            return {"memory": tower(actor.senses, actor.body, actor.heads() | values)}
        return {
            "memory": tower(actor.senses, actor.body, actor.heads()),
            "critic_memory": tower(actor.senses, self._critic_body, values),
        }

    def _values(self, runs: Trajectories, notes: Notes) -> tuple[Array, Array]:
        """The critic's estimates before and after each transition, (transitions, signals) each."""
        memory = notes.get(self._critic_memory, np.zeros((len(runs), 0), np.float32))
        values, memory = self._criticize(runs, runs.frame_of, memory)
        last = runs.starts + runs.lengths - 1
        next_values = np.roll(values, -1, axis=0)
        next_values[last], _ = self._criticize(runs, runs.frame_of[last] + 1, memory[last])
        return values, next_values

    def _criticize(self, runs: Trajectories, frames: Array, memory: Array) -> tuple[Array, Array]:
        """The values of these frames, and the critic's memory after each."""
        critic, (mean, std) = self._towers()[self._critic_memory], self._value_heads.scale()
        # Filled in place: small results kept between the large images would fragment the heap.
        values, next_memory = np.empty((len(frames), len(self.rewards)), np.float32), memory.copy()
        for rows in chunks(len(frames)):
            outputs, remembered, _ = critic.act(take(runs.frames.sensors, frames[rows]), memory[rows])
            values[rows] = outputs["values"] * std + mean
            if remembered is not None:
                next_memory[rows] = remembered
        return values, next_memory

    def _values_along(self, inputs: list[Tensor], memory: Tensor, lengths: Array) -> Tensor:
        return self._value_heads(self._critic_body(inputs, memory, lengths)[0])

    def _on_new_reward(self) -> None:
        super()._on_new_reward()
        if self._batch:  # its advantages are those of the old reward
            self._batch, self._minibatches = None, []
            self._scoreboard.discard_notes()

    def _on_new_task(self) -> None:
        super()._on_new_task()
        self._settling = Settling()

    def _signal_heads(self) -> list[ValueHeads]:
        return [self._value_heads]

    def _new_critic_optimizer(self) -> None:
        networks = nn.ModuleList([self.actor, self._critic_body, self._value_heads])
        self._optimizer = Adam(networks.parameters(), "PPO")  # one for the actor and the critic together

    def _stateful(self) -> dict[str, Any]:
        names = ("critic_body", "value_heads", "optimizer", "settling")
        return {**super()._stateful(), **{name: getattr(self, f"_{name}") for name in names}}


def _log_probs_when_taken(runs: Trajectories, notes: Notes) -> Array:
    discrete = runs.moves.actions.discrete
    branches = [notes[f"branch{index}"] for index in range(discrete.shape[1])]
    return Chances(notes.get("mean"), notes.get("log_std"), branches).log_probs(notes.get("raw"), discrete)
