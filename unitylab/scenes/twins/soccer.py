"""The twin of Unity's SoccerTwos: two against two, by rays alone."""

from __future__ import annotations

from collections.abc import Mapping
from types import SimpleNamespace
from typing import ClassVar

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.canvas import Canvas
from unitylab.data.columns import Array
from unitylab.data.specs import ActionSpec, BehaviorSpec
from unitylab.scenes.physics import discs, soccer
from unitylab.scenes.physics.discs import HEADING, RADIUS, SPEED_X, TICK, X, Z
from unitylab.scenes.physics.rays import ray_sensor
from unitylab.scenes.physics.soccer import BALL, GOAL_LINE, PLAYERS
from unitylab.scenes.scene import Role, Scene, reading
from unitylab.scenes.stacks import Stack
from unitylab.scenes.twins.soccer_picture import draw_soccer

TAGS = ("ball", "own goal", "other goal", "wall", "teammate", "opponent")
FRONT, REAR = (0, *(side * 12 * step for step in range(1, 6) for side in (1, -1))), (180, -135, 135)
RAY_LENGTH, TICKS_PER_DECISION, TICK_LIMIT = 20.0, 5, 5000
SIDES = np.array([1, 1, -1, -1])  # the end of the x axis that each seat attacks

_BALL, _BLUE_GOAL, _PURPLE_GOAL, _WALL, _BLUE, _PURPLE = range(6)
_SEEN_AS = np.array([[0, 1, 2, 3, 4, 5]] * 2 + [[0, 2, 1, 3, 5, 4]] * 2)
_WALLS = np.array(
    [
        *((-13.56, z * 7.51, 13.56, z * 7.51, 0, _WALL) for z in (-1, 1)),
        *((x * 13.56, z * 7.51, x * 15.46, z * 4.22, 0, _WALL) for x in (-1, 1) for z in (-1, 1)),
        *(
            (x * start, near, x * 17.36, far, 0, goal)
            for x, goal in ((-1, _BLUE_GOAL), (1, _PURPLE_GOAL))
            for start, near, far in ((15.5, 4.15, 4.15), (15.5, -4.15, -4.15), (17.36, -4.15, 4.15))
        ),
    ],
    float,
)
# As rays meet them, which run half a unit above the bodies' centres.
_BODIES_SEEN = [(0, 0, 0, 0, 0.866, team) for team in (_BLUE, _BLUE, _PURPLE, _PURPLE)] + [
    (0, 0, 0, 0, 1.007, _BALL)
]


class SoccerTwos(Scene):
    """A goal pays the scorers' group up to 1, less the longer it took, and costs the others 1."""

    spec = BehaviorSpec(
        [
            ray_sensor("RayPerceptionSensor", FRONT, TAGS),
            ray_sensor("RayPerceptionSensorReverse", REAR, TAGS),
        ],
        ActionSpec(
            0,
            (3, 3, 3),
            option_labels=[
                ["stand", "forward", "back"],
                ["no step", "step right", "step left"],
                ["no turn", "turn left", "turn right"],
            ],
        ),
    )
    cast = tuple(Role(team=team, group=team) for team in (0, 0, 1, 1))
    default_agents = 32
    max_steps = TICK_LIMIT // TICKS_PER_DECISION
    seconds_per_step = TICK * TICKS_PER_DECISION
    terms_off = ("to_ball", "ball_to_goal", "kick")
    parameters: ClassVar[Mapping[str, float]] = {"ball_touch": 0.0, "gravity": 9.81}

    def setup(self) -> None:
        self.bodies = np.zeros((self.worlds, PLAYERS + 1, len(discs.BODY_COLUMNS)))
        self._touching = np.zeros((self.worlds, PLAYERS), bool)
        self._shapes = np.tile(np.vstack([_BODIES_SEEN, _WALLS]), (self.worlds, 1, 1))
        self._shapes[:, PLAYERS + 1 :, RADIUS] += 0.5
        self._front, self._rear = (Stack(self.agents, sensor) for sensor in self.spec.observation_specs)

    def reset(self, agents: Array) -> None:
        worlds, luck = self.world[agents[::PLAYERS]], self.by_world(self.uniform(agents, -1, 1, size=3))
        bodies = np.zeros((len(worlds), *self.bodies.shape[1:]))
        bodies[:, :PLAYERS, X], bodies[:, :PLAYERS, Z] = (
            -8.19 * SIDES + 5 * luck[..., 0],
            (1.2, -1.2, 1.2, -1.2),
        )
        bodies[:, :PLAYERS, HEADING] = np.radians(90 + 10 * luck[..., 1]) * SIDES
        bodies[:, BALL, :2] = 2.5 * luck[:, :2, 2]
        self.bodies[worlds], self._touching[worlds] = bodies, False
        for stack, frames in zip((self._front, self._rear), self._look(worlds), strict=True):
            stack.restart(agents, frames)

    def observe(self) -> list[Array]:
        return [self._front.values, self._rear.values]

    def step(self, actions: ActionTuple) -> tuple[dict[str, Array], Array]:
        chosen, before = self.by_world(actions.discrete), self._distances()
        results, touches = soccer.advance(self.bodies, self._touching, chosen, _WALLS, TICKS_PER_DECISION)
        for stack, frames in zip((self._front, self._rear), self._look(slice(None)), strict=True):
            stack.push(frames)
        goal, ticks = results[self.world].T
        won = goal * SIDES[self.seat]
        prize = 1 - (self.episode_step * TICKS_PER_DECISION + ticks) / TICK_LIMIT
        touch = 0.2 * self.params["ball_touch"] * touches.ravel()
        to_ball, ball_to_goal = (before - self._distances()) / (2 * GOAL_LINE)
        shaping = {
            "to_ball": to_ball,
            "ball_to_goal": ball_to_goal,
            "kick": touches.ravel() * (actions.discrete[:, 0] == 1),
        }
        return {"group": np.where(won > 0, prize, won), "touch": touch, **shaping}, goal != 0

    def _distances(self) -> Array:
        """For each agent, from itself to the ball, and from the ball to the goal that it attacks."""
        ball = self.bodies[:, BALL, None, :2]
        to_goal = np.hypot(GOAL_LINE * SIDES - ball[..., X], np.maximum(abs(ball[..., Z]) - 3, 0))
        return np.stack([np.linalg.norm(self.bodies[:, :PLAYERS, :2] - ball, axis=2), to_goal]).reshape(2, -1)

    def _look(self, worlds: Array | slice) -> tuple[Array, Array]:
        bodies, shapes = self.bodies[worlds], self._shapes[worlds]
        shapes[:, : PLAYERS + 1, :2] = shapes[:, : PLAYERS + 1, 2:4] = bodies[..., :2]
        frames = discs.look(np.array([*FRONT, *REAR]), RAY_LENGTH, bodies, shapes, _SEEN_AS, len(TAGS))
        front = len(FRONT) * (len(TAGS) + 2)
        return frames[:, :front], frames[:, front:]

    def expert(self) -> Array:
        """Get behind the ball, on its line to the goal, and run through it."""
        players, ball = self.bodies[:, :PLAYERS].reshape(self.agents, -1), self.bodies[self.world, BALL]
        ball = ball[:, :2] + 0.15 * ball[:, SPEED_X : SPEED_X + 2]
        shot = np.column_stack([(GOAL_LINE + 1) * SIDES[self.seat], np.zeros(self.agents)]) - ball
        shot /= np.linalg.norm(shot, axis=1, keepdims=True)
        way, across = ball - players[:, :2], shot[:, ::-1] * (1, -1)
        behind, off = (way * shot).sum(1, keepdims=True), (way * across).sum(1, keepdims=True)
        # From the wrong side it goes round, or it would score an own goal.
        detour = np.where(
            behind < 0.5, -2.5 * shot - np.copysign(1.8, off) * across, -np.minimum(0.6 + abs(off), 3) * shot
        )
        x, z = (way + detour - 0.12 * players[:, SPEED_X : SPEED_X + 2] + 0.6 * shot * (abs(off) < 0.4)).T
        error = (np.arctan2(x, z) - players[:, HEADING] + np.pi) % (2 * np.pi) - np.pi
        run = np.select([abs(error) < 0.7, abs(error) > 2.4], [1, 2], 0)
        step = np.where(run == 0, np.where(error > 0, 1, 2), 0)
        return np.column_stack([run, step, np.select([error > 0.09, error < -0.09], [2, 1], 0)])

    @reading("bodies", "seat")
    def draw(self, canvas: Canvas, agent: SimpleNamespace) -> None:
        draw_soccer(canvas, agent.bodies, int(agent.seat), _WALLS)
