"""The twin of Unity's Hallway: see a symbol, remember it, and walk to the goal that shows the same one."""

from __future__ import annotations

from types import SimpleNamespace

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.canvas import Canvas
from unitylab.data.columns import Array
from unitylab.data.specs import ActionSpec, BehaviorSpec, ObservationSpec
from unitylab.scenes.physics import arena, walking
from unitylab.scenes.physics.arena import AGENT, LIFT, TAG, X, Z
from unitylab.scenes.physics.rays import FRAMES, look, ray_sensor
from unitylab.scenes.scene import Scene
from unitylab.scenes.stacks import Stack
from unitylab.scenes.twins.arena_pictures import draw_hallway

TAGS, ANGLES = ("O goal", "X goal", "O cue", "X cue", "wall"), (0, 35, -35, 70, -70)
O_GOAL, X_GOAL, O_CUE, X_CUE, WALL = range(5)
HALF_WIDTH, HALF_LENGTH, GOAL_X, GOAL_Z = 9.5, 24.75, 7.0, 22.29
TICKS_PER_DECISION, TICK_LIMIT = 6, 3000
PUSH, TURN, DRAG, FLOOR_FRICTION, GRAVITY = 1.5, np.radians(3), 2.0, 1.2, 19.62
GOAL_REWARD, WRONG_GOAL_REWARD = 1.0, -0.1

_CUE, _PADS, _SIGNS = 0, slice(1, 3), slice(3, 5)  # rows of the boxes; the left goal comes first
_BOXES = [
    (0, 0, 2, 0.5, 4, O_CUE),
    *((x, GOAL_Z, 2, 2, 0.05, O_GOAL) for x in (-GOAL_X, GOAL_X)),
    *((x, 24.79, 2.04, 0.57, 4, O_GOAL) for x in (-GOAL_X, GOAL_X)),
    *arena.walls(HALF_WIDTH, HALF_LENGTH, 4, WALL),
]
_GOAL_TAGS = np.array([O_GOAL, X_GOAL])
_FRESH_BODY = (0, 0, 0, 0, 0.5, 0, arena.AGENT_HALF_SIDE, DRAG, FLOOR_FRICTION)
# The agent's x, z and heading; the cue's x and z; two coins.
_START_LOW, _START_HIGH = np.array([(-3, 3), (-20, -10), (0, 2 * np.pi), (-3, 3), (-5, 5), (0, 1), (0, 1)]).T

_RAYS = ray_sensor("RayPerceptionSensor", ANGLES, TAGS)
_CLOCK = ObservationSpec(
    (FRAMES,), name=f"StackingSensor_size{FRAMES}_VectorSensor_size1", labels=["time used"], stack=FRAMES
)


class Hallway(Scene):
    """The goal that matches the cue earns 1, and the other costs 0.1. Time costs 1 over a whole episode."""

    spec = BehaviorSpec([_RAYS, _CLOCK], ActionSpec(0, (5,), option_labels=[walking.OPTIONS[:5]]))
    default_agents = 16
    max_steps = TICK_LIMIT // TICKS_PER_DECISION
    seconds_per_step = walking.TICK * TICKS_PER_DECISION

    def setup(self) -> None:
        self.bodies = np.zeros((self.agents, 1, len(arena.BODY_COLUMNS)))
        self.heading = np.zeros(self.agents)
        self.cue_position = np.zeros((self.agents, 2))
        self.cue_is_x, self.left_is_x = np.zeros(self.agents, bool), np.zeros(self.agents, bool)
        self._boxes = np.tile(_BOXES, (self.agents, 1, 1))
        self._gravity = np.full(self.agents, GRAVITY)
        self._rays, self._clock = Stack(self.agents, _RAYS), Stack(self.agents, _CLOCK)
        self._seen = np.zeros((self.agents, len(_RAYS.labels)), np.float32)  # the expert's memory

    def reset(self, agents: Array) -> None:
        luck = self.uniform(agents, _START_LOW, _START_HIGH, size=len(_START_LOW))
        cue_is_x, left_is_x = luck[:, 5:].T < 0.5
        luck[cue_is_x, 3] = 0  # as in Unity, only the O is ever off centre
        self.bodies[agents] = _FRESH_BODY
        self.bodies[agents, AGENT, :2], self.heading[agents] = luck[:, :2], luck[:, 2]
        self.cue_is_x[agents], self.left_is_x[agents] = cue_is_x, left_is_x
        self.cue_position[agents] = self._boxes[agents, _CUE, :2] = luck[:, 3:5]
        self._boxes[agents, _CUE, TAG] = O_CUE + cue_is_x
        goals = O_GOAL + np.column_stack([left_is_x, ~left_is_x])
        self._boxes[agents, _PADS, TAG] = self._boxes[agents, _SIGNS, TAG] = goals
        self._seen[agents] = frames = self._look(agents)
        self._rays.restart(agents, frames)
        self._clock.restart(agents, np.array(1 / TICK_LIMIT))

    def observe(self) -> list[Array]:
        return [self._rays.values, self._clock.values]

    def step(self, actions: ActionTuple) -> tuple[dict[str, Array], Array]:
        state = self.bodies, self.heading, self._boxes
        touched, ticks = walking.advance(
            *state, actions.discrete[:, 0], self._gravity, PUSH, TURN, TICKS_PER_DECISION, _GOAL_TAGS
        )
        frames = self._look(slice(None))
        np.maximum(self._seen, frames, out=self._seen)
        self._rays.push(frames)
        self._clock.push((1 + self.episode_step * TICKS_PER_DECISION + ticks)[:, None] / TICK_LIMIT)
        arrived, right = touched != walking.NO_GOAL, touched == O_GOAL + self.cue_is_x
        return {
            "time": np.where(arrived, 0.0, -TICKS_PER_DECISION / TICK_LIMIT),
            "goal": GOAL_REWARD * right,
            "wrong_goal": np.where(arrived & ~right, WRONG_GOAL_REWARD, 0.0),
        }, arrived

    def _look(self, agents: Array | slice) -> Array:
        agent = self.bodies[agents, AGENT]
        height = agent[:, LIFT] + arena.AGENT_HALF_SIDE
        return look(_RAYS, agent, height, self.heading[agents], self._boxes[agents])

    def expert(self) -> Array:
        """Walk up to the cue, pass it on the right, look at that side's goal, and cross over if it is wrong.

        It acts on a symbol only once a ray has hit it, so a policy with memory can learn to do the same.
        """
        seen = self._seen.reshape(self.agents, len(ANGLES), -1).max(axis=1) > 0
        knows_cue, knows_goals = seen[:, O_CUE] | seen[:, X_CUE], seen[:, O_GOAL] | seen[:, X_GOAL]
        agent = self.bodies[:, AGENT]
        x, z, cue_z = agent[:, X], agent[:, Z], self.cue_position[:, 1]
        lane = np.where(knows_goals & (self.left_is_x == self.cue_is_x), -GOAL_X, GOAL_X)
        target_z = np.select(
            [(z < cue_z) & (x < GOAL_X - 1), x * lane < 0],
            [cue_z - 1.5, GOAL_Z - 3],
            np.minimum(z + 10, GOAL_Z),
        )
        target = np.where(knows_cue[:, None], np.column_stack([lane, target_z]), self.cue_position)
        return walking.steer(agent, self.heading, target, TURN * TICKS_PER_DECISION, look_ahead=0.1)

    def draw(self, canvas: Canvas, agent: SimpleNamespace) -> None:
        goals = [(-GOAL_X, GOAL_Z, agent.left_is_x), (GOAL_X, GOAL_Z, not agent.left_is_x)]
        cue = (*agent.cue_position, agent.cue_is_x)
        draw_hallway(canvas, agent.bodies[AGENT], agent.heading, (HALF_WIDTH, HALF_LENGTH), cue, goals)
