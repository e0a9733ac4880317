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
from unitylab.training.minibatches import Minibatch
from unitylab.training.networks.body import Body
from unitylab.training.networks.layers import Senses
from unitylab.training.tensors import to_tensor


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
    notes: dict[str, Array]  # raw actions and memories, from when they were taken

    def __post_init__(self) -> None:
        # One number per transition: the mean over signals, standardised.
        mixed = (self.returns - self.values).mean(axis=1, dtype=np.float64)
        self.advantages: Array = ((mixed - mixed.mean()) / (mixed.std() + 1e-10)).astype(np.float32)

    @property
    def transitions(self) -> Transitions:
        """The rows' `obs`, `actions`, `next_obs`, `terminated` and so on."""
        return self.trajectories.transitions()

    def __len__(self) -> int:
        return len(self.trajectories)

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


class Experience:
    """One minibatch of a `Batch`, as tensors."""

    def __init__(self, batch: Batch, minibatch: Minibatch, senses: Senses, device: torch.device) -> None:
        def picked(column: Array, rows: Array = minibatch.rows) -> torch.Tensor:
            return to_tensor(column.take(rows, 0), device)

        runs, notes = batch.trajectories, batch.notes
        frames = runs.frame_of[minibatch.rows]
        self.inputs = senses([picked(sensor, frames) for sensor in runs.frames.sensors])
        self.forbidden = picked(runs.frames.mask, frames)
        self.raw_actions = picked(notes["raw"]) if "raw" in notes else None
        self.discrete_actions = picked(runs.moves.actions.discrete)
        self.log_probs, self.advantages = picked(batch.log_probs), picked(batch.advantages[:, None])
        self.values, self.returns = picked(batch.values), picked(batch.returns)
        self._memories = {name: picked(column) for name, column in notes.items() if name.endswith("memory")}
        self._lengths = minibatch.lengths

    def through(self, body: Body, memory: str) -> torch.Tensor:
        """The features that `body` now finds. A recurrent one starts from the memories of that name."""
        return body(self.inputs, self._memories.get(memory), self._lengths)[0]


@dataclass(frozen=True, repr=False)
class Update(Summarised):
    """What `PPO.update` returns: means over the update's minibatches."""

    policy_loss: float
    value_loss: float
    entropy: float
    clip_fraction: float  # the share of ratios that left the range 1 ± epsilon

    def summary(self) -> Summary:
        return Summary("Update", {name: f"{value:.4g}" for name, value in vars(self).items()})
