"""The twin of Unity's Basic: a walk along a line, to a small reward nearby or a large one further off."""

from __future__ import annotations

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array
from unitylab.data.specs import ActionSpec, BehaviorSpec, ObservationSpec
from unitylab.scenes.scene import Scene

CELLS, START, SMALL_GOAL, LARGE_GOAL = 20, 10, 7, 17
STEP_REWARD, SMALL_REWARD, LARGE_REWARD = -0.01, 0.1, 1.0
_MOVES = np.array([0, -1, 1])
_ONE_HOT = np.eye(CELLS, dtype=np.float32)


class Basic(Scene):
    """Three steps left earn 0.07 in all, and seven steps right earn 0.93."""

    spec = BehaviorSpec(
        [ObservationSpec((CELLS,), name="Basic", labels=[f"at cell {cell}" for cell in range(CELLS)])],
        ActionSpec(0, (3,), option_labels=[["stay", "left", "right"]]),
    )
    default_agents = 1
    seconds_per_step = 0.15

    def setup(self) -> None:
        self.position = np.full(self.agents, START)

    def reset(self, agents: Array) -> None:
        self.position[agents] = START

    def observe(self) -> list[Array]:
        return [_ONE_HOT[self.position]]

    def step(self, actions: ActionTuple) -> tuple[dict[str, Array | float], Array]:
        self.position += _MOVES[actions.discrete[:, 0]]
        small, large = self.position == SMALL_GOAL, self.position == LARGE_GOAL
        return {
            "step": STEP_REWARD,
            "small_goal": SMALL_REWARD * small,
            "large_goal": LARGE_REWARD * large,
        }, small | large

    def expert(self) -> Array:
        return np.full((self.agents, 1), 2, np.int32)
