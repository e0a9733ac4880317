"""The fresh experience that one update learns from."""

from __future__ import annotations

from dataclasses import dataclass

from unitylab.data.columns import Array
from unitylab.data.transitions import Trajectories, Transitions


@dataclass(eq=False)
class Rollout:
    """What `learn` is given. Rows are transitions, with each agent's trajectory in one piece."""

    trajectories: Trajectories
    rewards: Array  # (rows, signals), after each signal's strength
    notes: dict[str, Array]  # the raw `actions` and their `log_probs`, and any `memory` and `critic_memory`

    @property
    def transitions(self) -> Transitions:
        """The rows' `obs`, `actions`, `next_obs`, `terminated` and so on."""
        return self.trajectories.transitions()

    def __len__(self) -> int:
        return len(self.trajectories)

    def __repr__(self) -> str:
        return f"Rollout of {self.trajectories!r}"
