"""The twin of Unity's PushBlock: find a block by rays, get behind it, and push it to the goal."""

from __future__ import annotations

from collections.abc import Mapping
from types import SimpleNamespace
from typing import ClassVar

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.canvas import Canvas
from unitylab.data.columns import Array
from unitylab.data.specs import ActionSpec, BehaviorSpec
from unitylab.scenes.physics import arena, walking
from unitylab.scenes.physics.arena import AGENT, BLOCK, HALF_SIDE, LIFT, X, Z
from unitylab.scenes.physics.rays import look, ray_sensor
from unitylab.scenes.scene import Scene
from unitylab.scenes.stacks import Stack
from unitylab.scenes.twins.arena_pictures import draw_push_block

TAGS, ANGLES = ("block", "goal", "wall"), (0, 30, -30, 60, -60, 90, -90)
BLOCK_TAG, GOAL_TAG, WALL_TAG = range(3)
HALF_ROOM, GOAL_EDGE, BLOCK_HEIGHT = 12.5, -8.35, 0.75
TICKS_PER_DECISION, TICK_LIMIT = 5, 5000
PUSH, TURN, AGENT_DRAG, BODY_FRICTION = 3.0, np.radians(4), 4.0, 0.6
GOAL_REWARD = 5.0
HIGH_FAN = 1.5  # above the low one: it just grazes the tops of the walls

_START_LOW, _START_HIGH = np.array([-6.25, -5.85]), 6.25
_START_LIFT, _START_CLEARANCE = (0.5, 0.625), 2.5
_FIXED = [
    (0, GOAL_EDGE - 5, HALF_ROOM, 5, 1.495, GOAL_TAG),
    *arena.walls(HALF_ROOM, HALF_ROOM, 1.5, WALL_TAG),
]
_GOAL_TAGS = np.array([GOAL_TAG])


class PushBlock(Scene):
    """The block touching the goal earns 5. Time costs 1 over a whole episode."""

    spec = BehaviorSpec(
        [ray_sensor(name, ANGLES, TAGS) for name in ("OffsetRayPerceptionSensor", "RayPerceptionSensor")],
        ActionSpec(0, (7,), option_labels=[walking.OPTIONS]),
    )
    default_agents = 32
    max_steps = TICK_LIMIT // TICKS_PER_DECISION
    seconds_per_step = walking.TICK * TICKS_PER_DECISION
    parameters: ClassVar[Mapping[str, float]] = {
        "block_scale": 2.0,
        "block_drag": 0.5,
        "dynamic_friction": 0.0,
        "static_friction": 0.0,
        "gravity": 24.525,
    }
    limits: ClassVar[Mapping[str, tuple[float, float]]] = {
        "block_scale": (0.5, 4),
        "block_drag": (0, 2000),
        "dynamic_friction": (0, 1),
        "static_friction": (0, 1),
        "gravity": (1, 100),
    }

    def setup(self) -> None:
        self.bodies = np.zeros((self.agents, 2, len(arena.BODY_COLUMNS)))
        self.heading = np.full(self.agents, np.pi)  # as in Unity, it outlives an episode
        # Rays see the block as the first box.
        self._boxes = np.tile([(0, 0, 0, 0, 0, BLOCK_TAG), *_FIXED], (self.agents, 1, 1))
        self._high, self._low = (Stack(self.agents, sensor) for sensor in self.spec.observation_specs)

    def reset(self, agents: Array) -> None:
        bodies = np.zeros((len(agents), *self.bodies.shape[1:]))
        bodies[:, :, LIFT] = _START_LIFT
        bodies[:, :, arena.FLOOR_FRICTION] = BODY_FRICTION + self.params["dynamic_friction"][agents, None]
        agent, block = bodies[:, AGENT], bodies[:, BLOCK]
        agent[:, HALF_SIDE], block[:, HALF_SIDE] = (
            arena.AGENT_HALF_SIDE,
            self.params["block_scale"][agents] / 2,
        )
        agent[:, arena.DRAG], block[:, arena.DRAG] = AGENT_DRAG, self.params["block_drag"][agents]
        block[:, :2] = self.uniform(agents, _START_LOW, _START_HIGH, size=2)
        crowded = np.arange(len(agents))
        while len(crowded):
            agent[crowded, :2] = self.uniform(agents[crowded], _START_LOW, _START_HIGH, size=2)
            gap = np.abs(agent[:, :2] - block[:, :2]).max(axis=1) - block[:, HALF_SIDE]
            (crowded,) = (gap < _START_CLEARANCE).nonzero()
        self.bodies[agents] = bodies
        high, low = self._look(agents, ticks=0)
        self._high.restart(agents, high)
        self._low.restart(agents, low)

    def observe(self) -> list[Array]:
        return [self._high.values, self._low.values]

    def step(self, actions: ActionTuple) -> tuple[dict[str, Array], Array]:
        state = self.bodies, self.heading, self._boxes[:, 1:]
        touched, ticks = walking.advance(
            *state, actions.discrete[:, 0], self.params["gravity"], PUSH, TURN, TICKS_PER_DECISION, _GOAL_TAGS
        )
        high, low = self._look(slice(None), (self.episode_step + 1) * TICKS_PER_DECISION)
        self._high.push(high)
        self._low.push(low)
        scored = touched == GOAL_TAG
        return {"time": -ticks / TICK_LIMIT, "goal": GOAL_REWARD * scored}, scored

    def _look(self, agents: Array | slice, ticks: Array | int) -> tuple[Array, Array]:
        agent, block = self.bodies[agents, AGENT], self.bodies[agents, BLOCK]
        boxes, heading = self._boxes[agents], self.heading[agents]
        boxes[:, 0, :2] = block[:, :2]
        boxes[:, 0, arena.HALF_X] = boxes[:, 0, arena.HALF_Z] = block[:, HALF_SIDE]
        boxes[:, 0, arena.TOP] = block[:, LIFT] + BLOCK_HEIGHT
        height = agent[:, LIFT] + arena.AGENT_HALF_SIDE
        # Unity's agent takes a moment to settle after its drop. Until then the high fan clears the walls.
        unsettled = ticks < 82 / np.sqrt(self.params["gravity"][agents])
        high, low = self.spec.observation_specs
        return (
            look(high, agent, height + HIGH_FAN + unsettled, heading, boxes),
            look(low, agent, height, heading, boxes),
        )

    def expert(self) -> Array:
        """Go round the block to the side away from the goal, then drive through it."""
        agent, block = self.bodies[:, AGENT], self.bodies[:, BLOCK]
        x, z = agent[:, X] - block[:, X], agent[:, Z] - block[:, Z]
        half = block[:, HALF_SIDE]
        behind = z > half + 0.3
        lined_up = behind & (np.abs(x) < z)
        against_wall = np.abs(block[:, X]) + half > HALF_ROOM - 2
        side = np.copysign(1, np.where(against_wall, -block[:, X], x))  # on which to pass the block
        in_the_way = (z < -half) & (x * side < half + 0.9)
        aside = np.where(behind, 0, side * (half + 1.5))
        back = np.select([lined_up, in_the_way], [0, -half - 1.5], half + 3)
        target = (block[:, :2] + np.column_stack([aside, back])).clip(0.5 - HALF_ROOM, HALF_ROOM - 0.5)
        return walking.steer(agent, self.heading, target, TURN * TICKS_PER_DECISION)

    def draw(self, canvas: Canvas, agent: SimpleNamespace) -> None:
        draw_push_block(canvas, agent.bodies, agent.heading, HALF_ROOM, GOAL_EDGE)
