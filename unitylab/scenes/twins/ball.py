"""The twins of Unity's 3DBall and 3DBallHard: a cube that balances a ball on its head."""

from __future__ import annotations

from collections.abc import Mapping
from types import SimpleNamespace
from typing import ClassVar

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.canvas import Canvas
from unitylab.data.columns import Array
from unitylab.data.specs import ActionSpec, BehaviorSpec, ObservationSpec
from unitylab.scenes.physics import ball as physics
from unitylab.scenes.scene import Scene, reading
from unitylab.scenes.stacks import Stack
from unitylab.scenes.twins.ball_picture import draw_balancing

START_TILT, START_OFFSET, START_HEIGHT = np.radians(10), 1.5, 4.0
BALANCE_REWARD, FALL_REWARD = 0.1, -1.0

_STEEPEST = 0.2  # radians; leaning further can swing the edge out from under a ball that is still falling
_TILT = np.array([2, 0])  # agents see the z and x components of the cube's quaternion
_TILT_LABELS = ("tilt about z", "tilt about x")
_POSITION_LABELS = ("ball x", "ball y", "ball z")
_VELOCITY_LABELS = ("ball velocity x", "ball velocity y", "ball velocity z")
_ACTIONS = ActionSpec(2, labels=("turn about z", "turn about x"))


class Ball3D(Scene):
    """Each decision with the ball still up earns 0.1, so a whole episode earns 100. Dropping it costs 1."""

    name = "3DBall"
    spec = BehaviorSpec(
        [
            ObservationSpec(
                (8,), name="VectorSensor_size8", labels=_TILT_LABELS + _POSITION_LABELS + _VELOCITY_LABELS
            )
        ],
        _ACTIONS,
    )
    default_agents = 12
    max_steps = 1000
    seconds_per_step = physics.TICK * physics.TICKS_PER_DECISION
    parameters: ClassVar[Mapping[str, float]] = {"gravity": 9.81, "scale": 1.0, "mass": 1.0}
    limits: ClassVar[Mapping[str, tuple[float, float]]] = {
        "gravity": (0, 200),
        "scale": (0.1, 10),
        "mass": (0.001, 1000),
    }

    def setup(self) -> None:
        self.rotation = np.zeros((self.agents, 4))
        self.position = np.zeros((self.agents, 3))
        self._velocity = np.zeros((self.agents, 3))
        self._spin = np.zeros((self.agents, 3))  # as in Unity, it outlives an episode

    def reset(self, agents: Array) -> None:
        luck = self.uniform(agents, -1, 1, size=4)
        half_angles = luck[:, :2].T * (START_TILT / 2)
        (sin_x, sin_z), (cos_x, cos_z) = np.sin(half_angles), np.cos(half_angles)
        # A turn about x, then one about the cube's own z.
        self.rotation[agents] = np.array([sin_x * cos_z, -sin_x * sin_z, cos_x * sin_z, cos_x * cos_z]).T
        self.position[agents, ::2] = luck[:, 2:] * START_OFFSET
        self.position[agents, 1] = START_HEIGHT
        self._velocity[agents] = 0

    def observe(self) -> list[Array]:
        return [np.concatenate([self.rotation.take(_TILT, axis=1), self.position, self._velocity], axis=1)]

    def step(self, actions: ActionTuple) -> tuple[dict[str, Array], Array]:
        state = self.rotation, self.position, self._velocity, self._spin
        fell = physics.advance(*state, actions.continuous, self.params["scale"], self.params["gravity"])
        return {"balance": BALANCE_REWARD * ~fell, "fall": np.where(fell, FALL_REWARD, 0.0)}, fell

    def expert(self) -> Array:
        """Lean so that the ball rolls back to the middle, like a mass on a damped spring.

        The hand trembles a little. A steady one would soon hold the ball still, and a recording of that
        shows nothing about how to correct a drift.
        """
        look_ahead = 3.75 / np.sqrt(np.maximum(self.params["gravity"], 1))  # 1.2 seconds on Earth
        heading_for = self.position[:, ::2] + look_ahead[:, None] * self._velocity[:, ::2]
        # A turn about z rolls the ball towards -x, and one about x rolls it towards +z.
        wanted_tilt = np.clip(heading_for * (0.14, -0.14), -_STEEPEST, _STEEPEST)
        tilt = 2 * np.arcsin(self.rotation[:, _TILT])
        turn = 0.8 * (wanted_tilt - tilt) / (physics.TURN_PER_TICK * physics.TICKS_PER_DECISION)
        return np.clip(turn + self.rng.normal(0, 0.25, turn.shape), -1, 1)

    @reading("rotation", "position", "scale")
    def draw(self, canvas: Canvas, agent: SimpleNamespace) -> None:
        draw_balancing(canvas, agent.rotation, agent.position, agent.scale / 2)


def _remembered(quantity: str, labels: tuple[str, ...]) -> ObservationSpec:
    name = f"StackingSensor_size9_ObservableAttribute:Ball3DHardAgent.{quantity}"
    return ObservationSpec((9 * len(labels),), name=name, labels=labels, stack=9)


class Ball3DHard(Ball3D):
    """The same task without the ball's velocity, which must be read from the last nine positions."""

    name = "3DBallHard"
    spec = BehaviorSpec(
        [_remembered("PositionDelta", _POSITION_LABELS), _remembered("Rotation", _TILT_LABELS)], _ACTIONS
    )

    def setup(self) -> None:
        super().setup()
        self._positions, self._tilts = (Stack(self.agents, sensor) for sensor in self.spec.observation_specs)

    def reset(self, agents: Array) -> None:
        super().reset(agents)
        self._positions.restart(agents, self.position[agents])
        self._tilts.restart(agents, self.rotation[agents[:, None], _TILT])

    def observe(self) -> list[Array]:
        return [self._positions.values, self._tilts.values]

    def step(self, actions: ActionTuple) -> tuple[dict[str, Array], Array]:
        outcome = super().step(actions)
        self._positions.push(self.position)
        self._tilts.push(self.rotation.take(_TILT, axis=1))
        return outcome
