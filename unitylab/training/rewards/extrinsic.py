"""The environment's own reward."""

from __future__ import annotations

from numpy.typing import ArrayLike

from unitylab.data.transitions import Transitions
from unitylab.training.rewards.signal import RewardSignal


class Extrinsic(RewardSignal):
    """What the environment pays the agent and its group."""

    def reward(self, batch: Transitions) -> ArrayLike:
        return batch.reward + batch.group_reward
