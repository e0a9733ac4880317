"""Behavioural cloning by itself: learning from demonstrations alone, with no environment."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from unitylab.data.episodes import Episodes
from unitylab.data.errors import warn
from unitylab.data.transitions import Trajectories
from unitylab.envs.environment import Environment
from unitylab.envs.stand_in import StandIn
from unitylab.training.buffers.minibatches import Minibatch, Selection, minibatch_of, split
from unitylab.training.imitation.agreement import agreement
from unitylab.training.imitation.cloning import cloning_loss
from unitylab.training.imitation.demos import Demos, demos_for, expert_trajectories
from unitylab.training.learner import Learner
from unitylab.training.optimizer import minimize
from unitylab.training.saving.starting import Source
from unitylab.training.settings import BCHyperparameters, Network
from unitylab.wire.demo import as_episodes


class BC(Learner):
    """Learns to predict the demonstrated actions. A step is one sample.

    The share `held_out` of the demonstrations is never trained on. The history has the policy's `agreement`
    with it, beside the `baseline_agreement` of always giving the most usual action. `env` is needed only to
    evaluate or watch.
    """

    hyperparameters: BCHyperparameters
    hyperparameter_class = BCHyperparameters
    fixed_hyperparameters = ("held_out",)
    offline = True
    rollout_size = 2048  # samples for each record in the history

    def __init__(
        self,
        demos: Demos,
        env: Environment | None = None,
        *,
        seed: int = 0,
        network: Network | None = None,
        start_from: Source | None = None,
        device: str | torch.device = "auto",
        **hyperparameters: Any,
    ) -> None:
        self.demos = as_episodes(demos) if env is None else demos_for(as_episodes(demos), env)
        options: dict[str, Any] = {
            "seed": seed,
            "network": network,
            "start_from": start_from,
            "device": device,
        }
        super().__init__(
            StandIn(self.demos.name or "demonstrations", self.demos.spec), **options, **hyperparameters
        )
        if env is not None:
            self.env = env
        self._taught, self._held_out = _split(self.demos, self.hyperparameters.held_out)
        if start_from is None:
            self.actor.normalizer.follow(self._taught.frames.sensors)
        # A pass over the demonstrations: its seed and batch size, and how many minibatches are left of it.
        self._pass, self._left = (0, 1), 0
        self._selections: list[Selection] = []

    def learn(self, rollout: object) -> Iterator[dict[str, float]]:
        until = self.steps + self.rollout_size
        while self.steps < min(until, self.trainer.target):
            batch = self._next_minibatch()
            minimize(self.optimizer, self.total_loss(self.loss(batch)))
            self.steps += len(batch)
            yield {}  # Interrupt and other cells get their turn here
        yield agreement(self, self._taught, self._held_out)

    def loss(self, batch: Minibatch) -> dict[str, Tensor]:
        """Name → scalar. Their sum is minimised, and each is charted as loss/<name>."""
        return {"cloning": cloning_loss(self.actor, batch, self.rng)}

    def _next_minibatch(self) -> Minibatch:
        if not self._left:
            self._pass, self._selections = (
                (int(self.rng.integers(2**63)), self.hyperparameters.batch_size),
                [],
            )
        if not self._selections:  # also after a load
            seed, batch_size = self._pass
            self._selections = split(
                self._taught.lengths, batch_size, self.network.memory, np.random.default_rng(seed)
            )
        self._left = (self._left or len(self._selections)) - 1
        return minibatch_of(self._taught, self._selections[self._left], self.device)


def _split(demos: Episodes, share: float) -> tuple[Trajectories, Trajectories | None]:
    """The last `share` of the steps are held out in one piece, as neighbouring steps are nearly alike."""
    runs = expert_trajectories(demos)
    taught = len(runs) - int(share * len(runs))
    if taught == len(runs):
        if share:
            warn(f"{len(runs)} demonstrated steps are too few to hold any out, so agreement is not measured.")
        return runs, None
    return runs.between(0, taught), runs.between(taught, len(runs))
