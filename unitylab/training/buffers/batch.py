"""The experience for one PPO update, with everything that is worked out before the first gradient step."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from unitylab.data.columns import Array
from unitylab.data.extras import import_extra
from unitylab.data.summary import Summarised, Summary
from unitylab.data.text import counted
from unitylab.data.transitions import Trajectories, Transitions
from unitylab.training.buffers.minibatches import Minibatch, Selection, minibatch_of


@dataclass(eq=False, repr=False)
class Batch(Summarised):
    """What `PPO.collect` returns. Rows are transitions, with each agent's trajectory in one piece.

    `rewards`, `values` and `returns` have a column for each name in `signals`.
    """

    trajectories: Trajectories
    signals: list[str]
    rewards: Array  # after each signal's strength
    values: Array  # what the critic expected
    returns: Array  # what it should have expected: its targets
    log_probs: Array  # of each part of each action, when it was taken
    notes: dict[str, Array]  # the raw `actions` and any memories, from when they were taken

    def __post_init__(self) -> None:
        # One number per transition: the mean over signals, standardised.
        mixed = self.surprises().mean(axis=1, dtype=np.float64)
        self.advantages: Array = ((mixed - mixed.mean()) / (mixed.std() or 1)).astype(np.float32)

    def surprises(self) -> Array:
        return self.returns - self.values

    @property
    def transitions(self) -> Transitions:
        """The rows' `obs`, `actions`, `next_obs`, `terminated` and so on."""
        return self.trajectories.transitions()

    def __len__(self) -> int:
        return len(self.trajectories)

    def minibatch(self, selection: Selection, device: torch.device) -> Minibatch:
        """These rows as tensors. Its `actions` are raw, as the policy sampled them."""
        return minibatch_of(self.trajectories, selection, device).add(
            **self.notes,
            log_probs=self.log_probs,
            advantages=self.advantages,
            values=self.values,
            returns=self.returns,
            rewards=self.rewards,
        )

    def to_frame(self) -> Any:
        """A pandas table with one row per transition."""
        moves = self.trajectories.moves
        names = ("agent_id", "episode", "step", "terminated", "interrupted")
        table = {name: getattr(moves, name) for name in names}
        for kind, values in {"reward": self.rewards, "value": self.values, "return": self.returns}.items():
            table |= {f"{kind}/{signal}": values[:, index] for index, signal in enumerate(self.signals)}
        return import_extra("pandas", "to_frame()").DataFrame({**table, "advantage": self.advantages})

    def summary(self) -> Summary:
        runs, ended = len(self.trajectories.lengths), self.trajectories.moves.terminated.sum()
        facts = {
            "trajectories": f"{runs:,}, of which {ended:,} truly end; the others are bootstrapped",
            "advantages": f"from {self.advantages.min():.2f} to {self.advantages.max():.2f}",
        }
        for index, signal in enumerate(self.signals):
            reward, value, target = (
                part[:, index].mean() for part in (self.rewards, self.values, self.returns)
            )
            facts[signal] = f"mean reward {reward:.3g}, value {value:.3g}, return {target:.3g}"
        return Summary(f"Batch of {counted(len(self), 'transition')}", facts)


@dataclass(frozen=True, repr=False)
class Update(Summarised):
    """What `PPO.update` returns: means over the update's minibatches."""

    policy_loss: float
    value_loss: float
    entropy: float
    clip_fraction: float  # the share of ratios that left the range 1 ± epsilon

    def summary(self) -> Summary:
        return Summary("Update", {name: f"{value:.4g}" for name, value in vars(self).items()})
