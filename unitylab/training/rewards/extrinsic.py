"""The environment's own reward."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from unitylab.data.shaping import RewardFunction, Shaping
from unitylab.data.summary import Summary
from unitylab.data.transitions import Transitions
from unitylab.training.rewards.signal import RewardSignal


class Extrinsic(RewardSignal):
    """What the environment pays the agent and its group.

    `weights` and `fn` reshape that reward as `env.set_reward` does, but for this model alone.
    """

    def __init__(
        self,
        weights: Mapping[str, float] | None = None,
        fn: RewardFunction | None = None,
        *,
        strength: float = 1.0,
        gamma: float = 0.99,
    ) -> None:
        super().__init__(strength=strength, gamma=gamma)
        self.shaping = Shaping(fn, {} if weights is None else weights)

    def reward(self, batch: Transitions) -> ArrayLike:
        return self.shaping.apply(batch)[0]

    def summary(self) -> Summary:
        summary = super().summary()
        if self.shaping:
            summary.facts["reshaped"] = str(self.shaping)
        return summary

    def arguments(self) -> dict[str, Any] | None:
        return None if self.shaping.fn else {"weights": dict(self.shaping.weights)}
