"""A ball on a turning cube, one tick at a time.

x runs right, y up and z forward, from the cube's centre. Rotations are quaternions (x, y, z, w).
Impulses are per unit of mass, which is why the ball's mass changes nothing.
"""

from __future__ import annotations

import math

import numpy as np

from unitylab.data.columns import Array
from unitylab.scenes.physics.compiling import compiled, part

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]

TICK = 0.02  # seconds
TICKS_PER_DECISION = 5
HALF_SIDE = 2.5
TURN_PER_TICK = math.radians(2)  # at an action of 1
TILT_LIMIT = 0.25  # on a component of the quaternion: about 29°
LOWEST, FURTHEST = -2.0, 3.0  # beyond these the ball has fallen

CONTACT_MARGIN = 0.02
GAP_CLOSED_PER_TICK = 0.8  # the share of a gap or an overlap
FRICTION = 0.6
INERTIA = 0.4  # of a solid sphere, in units of mass × radius²
SPIN_DRAG = 0.01
FASTEST_SPIN = 7.0


@part
def plus(a: Vector, b: Vector, times: float) -> Vector:
    """a + b × times."""
    return a[0] + b[0] * times, a[1] + b[1] * times, a[2] + b[2] * times


@part
def scaled(a: Vector, times: float) -> Vector:
    return a[0] * times, a[1] * times, a[2] * times


@part
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@part
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@part
def rotated(a: Vector, q: Quaternion) -> Vector:
    axis = q[0], q[1], q[2]
    swing = cross(axis, a)
    return plus(plus(a, swing, 2 * q[3]), cross(axis, swing), 2.0)


@part
def tilted(q: Quaternion, about_z: float, about_x: float) -> Quaternion:
    """Turn about the cube's own z and then its own x, unless that would lean further past the limit."""
    x, y, z, w = q
    if abs(z) < TILT_LIMIT or z * about_z < 0:
        sin, cos = math.sin(about_z / 2), math.cos(about_z / 2)
        x, y, z, w = x * cos + y * sin, y * cos - x * sin, z * cos + w * sin, w * cos - z * sin
    if abs(x) < TILT_LIMIT or x * about_x < 0:
        sin, cos = math.sin(about_x / 2), math.cos(about_x / 2)
        x, y, z, w = x * cos + w * sin, y * cos + z * sin, z * cos - y * sin, w * cos - x * sin
    return x, y, z, w


@part
def way_out(point: Vector, q: Quaternion) -> tuple[Vector, float]:
    """The direction from the cube's surface to `point`, and the distance, which is negative inside."""
    x, y, z = rotated(point, (-q[0], -q[1], -q[2], q[3]))
    over_x, over_y, over_z = abs(x) - HALF_SIDE, abs(y) - HALF_SIDE, abs(z) - HALF_SIDE
    distance = max(over_x, over_y, over_z)
    if distance > 0:
        out = max(over_x, 0.0), max(over_y, 0.0), max(over_z, 0.0)
        distance = math.sqrt(dot(out, out))
    else:  # a small, fast ball can sink past its centre in one tick; it leaves by the nearest face
        out = 1.0 * (over_x == distance), 1.0 * (over_y == distance), 1.0 * (over_z == distance)
    out = math.copysign(out[0], x), math.copysign(out[1], y), math.copysign(out[2], z)
    return rotated(scaled(out, 1 / math.sqrt(dot(out, out))), q), distance


@part
def contact_impulse(velocity: Vector, slip: Vector, normal: Vector, gap: float) -> Vector:
    """The push that keeps the ball out of the cube, plus the friction that this push allows."""
    push = max(0.0, -GAP_CLOSED_PER_TICK * gap / TICK - dot(velocity, normal))
    slip_speed = math.sqrt(dot(slip, slip))
    # Taking this share of the slip from the velocity leaves the ball rolling.
    share = min(INERTIA / (1 + INERTIA), FRICTION * push / slip_speed) if slip_speed > 0 else 0.0
    return plus(scaled(normal, push), slip, -share)


@part
def rolled(
    position: Vector, velocity: Vector, spin: Vector, q: Quaternion, radius: float, gravity: float
) -> tuple[Vector, Vector, Vector]:
    """The ball's position, velocity and spin one tick later."""
    velocity = velocity[0], velocity[1] - gravity * TICK, velocity[2]
    spin = scaled(spin, 1 - SPIN_DRAG * TICK)
    spin = scaled(spin, FASTEST_SPIN / max(FASTEST_SPIN, math.sqrt(dot(spin, spin))))
    normal, distance = way_out(position, q)
    gap = distance - radius
    if gap >= CONTACT_MARGIN:
        return plus(position, velocity, TICK), velocity, spin

    slip = plus(plus(velocity, normal, -dot(velocity, normal)), cross(spin, normal), -radius)
    # An overlap moves the ball but adds no speed, so the cube lifts the ball and never throws it.
    moving = contact_impulse(velocity, slip, normal, gap)
    lasting = contact_impulse(velocity, slip, normal, max(gap, 0.0))
    return (
        plus(position, plus(velocity, moving, 1.0), TICK),
        plus(velocity, lasting, 1.0),
        plus(spin, cross(normal, lasting), -1 / (INERTIA * radius)),
    )


@compiled(
    "the physics of 3DBall", "void(f8[:, :], f8[:, :], f8[:, :], f8[:, :], f8[:, :], f8[:], f8[:], b1[:])"
)
def _advance(
    rotation: Array,
    position: Array,
    velocity: Array,
    spin: Array,
    actions: Array,
    scale: Array,
    gravity: Array,
    fell: Array,
) -> None:
    for i in range(len(actions)):
        q = rotation[i, 0], rotation[i, 1], rotation[i, 2], rotation[i, 3]
        p = position[i, 0], position[i, 1], position[i, 2]
        v = velocity[i, 0], velocity[i, 1], velocity[i, 2]
        w = spin[i, 0], spin[i, 1], spin[i, 2]
        for _ in range(TICKS_PER_DECISION):
            q = tilted(q, TURN_PER_TICK * actions[i, 0], TURN_PER_TICK * actions[i, 1])
            if p[1] < LOWEST or abs(p[0]) > FURTHEST or abs(p[2]) > FURTHEST:
                fell[i] = True
                break
            p, v, w = rolled(p, v, w, q, scale[i] / 2, gravity[i])
        rotation[i, 3] = q[3]
        for axis in range(3):
            rotation[i, axis], position[i, axis] = q[axis], p[axis]
            velocity[i, axis], spin[i, axis] = v[axis], w[axis]


def advance(
    rotation: Array,
    position: Array,
    velocity: Array,
    spin: Array,
    actions: Array,
    scale: Array,
    gravity: Array,
) -> Array:
    """Play one decision for every agent, changing the first four arrays in place. Return whose ball fell."""
    fell = np.zeros(len(actions), bool)
    _advance(rotation, position, velocity, spin, actions.astype(float), scale, gravity, fell)
    return fell
