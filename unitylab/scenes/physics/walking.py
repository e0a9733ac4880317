"""A cube that slides about among boxes, and may push a block, one tick at a time.

Both bodies weigh the same, so impulses are per unit of mass. Collisions turn neither of them.
"""

from __future__ import annotations

import math

import numpy as np

from unitylab.data.columns import Array
from unitylab.scenes.physics.arena import (
    AGENT,
    BLOCK,
    DRAG,
    FLOOR_FRICTION,
    HALF_SIDE,
    HALF_X,
    HALF_Z,
    LIFT,
    SPEED_UP,
    SPEED_X,
    SPEED_Z,
    TAG,
    X,
    Z,
)
from unitylab.scenes.physics.compiling import compiled, part

OPTIONS = ("wait", "forward", "back", "turn right", "turn left", "step left", "step right")
WAIT, FORWARD, BACK, TURN_RIGHT, TURN_LEFT, STEP_LEFT, STEP_RIGHT = range(7)
SIDESTEP = 0.75  # of a push forwards
NO_GOAL = -1

TICK = 0.02  # seconds
CONTACT_MARGIN = 0.02
GAP_CLOSED_PER_TICK = 0.8  # the share of a gap or an overlap
CONTACT_FRICTION = 0.6
PASSES = 6  # over the contacts, when there are several

# A contact keeps BODY out of OTHER, which is the block or something FIXED. The normal points towards BODY.
BODY, OTHER, GAP, NORMAL_X, NORMAL_Z, PRESSED, RUBBED = range(7)
FIXED = 2


@part
def coast(bodies: Array, i: int, body: int, gravity: float) -> None:
    """Gravity, drag and the floor. Friction grows with the floor's impulse, so there is none in the air."""
    kept = max(1 - bodies[i, body, DRAG] * TICK, 0.0)
    rising = (bodies[i, body, SPEED_UP] - gravity * TICK) * kept
    lift, friction = bodies[i, body, LIFT] + rising * TICK, 0.0
    if lift <= 0:
        lift, rising, friction = 0.0, 0.0, -rising * bodies[i, body, FLOOR_FRICTION]
    bodies[i, body, LIFT], bodies[i, body, SPEED_UP] = lift, rising
    speed = math.sqrt(bodies[i, body, SPEED_X] ** 2 + bodies[i, body, SPEED_Z] ** 2)
    share = max(kept - friction / speed, 0.0) if speed > 0 else 0.0
    bodies[i, body, SPEED_X] *= share
    bodies[i, body, SPEED_Z] *= share


@part
def separation(
    x: float, z: float, half_side: float, sin: float, cos: float, half_x: float, half_z: float
) -> tuple[float, float, float]:
    """The gap between a turned square at (x, z) and a rectangle at the origin, and its direction.

    Of the four directions that their sides face, it is the one with the widest gap or the least overlap.
    """
    reach = half_side * (abs(sin) + abs(cos))
    gap_x, gap_z = abs(x) - half_x - reach, abs(z) - half_z - reach
    best = (gap_x, math.copysign(1.0, x), 0.0) if gap_x > gap_z else (gap_z, 0.0, math.copysign(1.0, z))
    if best[0] < CONTACT_MARGIN:
        for axis_x, axis_z in ((sin, cos), (cos, -sin)):
            along = x * axis_x + z * axis_z
            gap = abs(along) - half_side - half_x * abs(axis_x) - half_z * abs(axis_z)
            if gap > best[0]:
                sign = math.copysign(1.0, along)
                best = gap, sign * axis_x, sign * axis_z
    return best


@part
def note(contacts: Array, row: int, body: int, other: int, found: tuple[float, float, float]) -> None:
    contacts[row, BODY], contacts[row, OTHER] = body, other
    contacts[row, GAP], contacts[row, NORMAL_X], contacts[row, NORMAL_Z] = found


@part
def resolve(speeds: Array, contacts: Array, count: int, push_out: bool) -> None:
    """Change `speeds` so that no contact closes too fast. With `push_out`, overlaps open as well."""
    for row in range(count):
        contacts[row, PRESSED] = contacts[row, RUBBED] = 0.0
    for _ in range(PASSES if count > 1 else 1):
        for row in range(count):
            body, other = int(contacts[row, BODY]), int(contacts[row, OTHER])
            normal_x, normal_z = contacts[row, NORMAL_X], contacts[row, NORMAL_Z]
            gap = contacts[row, GAP] if push_out else max(contacts[row, GAP], 0.0)
            share = 1.0 if other == FIXED else 0.5
            x, z = speeds[body, X] - speeds[other, X], speeds[body, Z] - speeds[other, Z]
            too_fast = -GAP_CLOSED_PER_TICK / TICK * gap - (x * normal_x + z * normal_z)
            pressed = max(contacts[row, PRESSED] + share * too_fast, 0.0)
            grip = CONTACT_FRICTION * pressed
            rubbed = min(max(contacts[row, RUBBED] - share * (x * normal_z - z * normal_x), -grip), grip)
            press, rub = pressed - contacts[row, PRESSED], rubbed - contacts[row, RUBBED]
            contacts[row, PRESSED], contacts[row, RUBBED] = pressed, rubbed
            impulse_x, impulse_z = press * normal_x + rub * normal_z, press * normal_z - rub * normal_x
            speeds[body, X] += impulse_x
            speeds[body, Z] += impulse_z
            if other != FIXED:
                speeds[other, X] -= impulse_x
                speeds[other, Z] -= impulse_z


@part
def collide(bodies: Array, i: int, contacts: Array, count: int, speeds: Array) -> None:
    """Move the bodies at speeds that open their overlaps, but keep speeds that don't: nothing bounces."""
    for push_out in (True, False):
        for body in range(bodies.shape[1]):
            speeds[body, X], speeds[body, Z] = bodies[i, body, SPEED_X], bodies[i, body, SPEED_Z]
        resolve(speeds, contacts, count, push_out)
        for body in range(bodies.shape[1]):
            if push_out:
                bodies[i, body, X] += speeds[body, X] * TICK
                bodies[i, body, Z] += speeds[body, Z] * TICK
            else:
                bodies[i, body, SPEED_X], bodies[i, body, SPEED_Z] = speeds[body, X], speeds[body, Z]


@compiled(
    "the walking agent's physics",
    "UniTuple(i8[::1], 2)(f8[:, :, ::1], f8[::1], f8[:, :, :], i4[:], f8[::1], f8, f8, i8, i8[::1])",
)
def advance(
    bodies: Array,
    heading: Array,
    boxes: Array,
    actions: Array,
    gravity: Array,
    push: float,
    turn: float,
    ticks: int,
    goal_tags: Array,
) -> tuple[Array, Array]:
    """Repeat each agent's action for `ticks`, or until its last body touches a box with one of `goal_tags`.

    The last body is the block, or the agent if it is alone. Returns the tags touched and the ticks taken.
    """
    agents, body_count, _ = bodies.shape
    touched, taken = np.full(agents, NO_GOAL), np.zeros(agents, np.int64)
    contacts, speeds = np.empty((2 * boxes.shape[1] + 1, RUBBED + 1)), np.zeros((FIXED + 1, 2))
    for i in range(agents):
        action = actions[i]
        ahead = push * ((action == FORWARD) - (action == BACK))
        aside = push * SIDESTEP * ((action == STEP_RIGHT) - (action == STEP_LEFT))
        turning = turn * ((action == TURN_RIGHT) - (action == TURN_LEFT))
        sin, cos = math.sin(heading[i]), math.cos(heading[i])
        turn_sin, turn_cos = math.sin(turning), math.cos(turning)
        while taken[i] < ticks and touched[i] == NO_GOAL:
            taken[i] += 1
            heading[i] += turning
            sin, cos = sin * turn_cos + cos * turn_sin, cos * turn_cos - sin * turn_sin
            bodies[i, AGENT, SPEED_X] += ahead * sin + aside * cos
            bodies[i, AGENT, SPEED_Z] += ahead * cos - aside * sin

            count = 0
            for body in range(body_count):
                coast(bodies, i, body, gravity[i])
                x, z, half = bodies[i, body, X], bodies[i, body, Z], bodies[i, body, HALF_SIDE]
                own_sin, own_cos = (sin, cos) if body == AGENT else (0.0, 1.0)
                for box in range(boxes.shape[1]):
                    from_x, from_z = x - boxes[i, box, X], z - boxes[i, box, Z]
                    half_x, half_z = boxes[i, box, HALF_X], boxes[i, box, HALF_Z]
                    if max(abs(from_x) - half_x, abs(from_z) - half_z) > 2 * half:  # plainly apart
                        continue
                    found = separation(from_x, from_z, half, own_sin, own_cos, half_x, half_z)
                    if found[0] < CONTACT_MARGIN:
                        note(contacts, count, body, FIXED, found)
                        count += 1
                        for tag in goal_tags:
                            if tag == boxes[i, box, TAG] and body == body_count - 1:
                                touched[i] = tag
                if body == BLOCK:
                    from_x, from_z = bodies[i, AGENT, X] - x, bodies[i, AGENT, Z] - z
                    found = separation(from_x, from_z, bodies[i, AGENT, HALF_SIDE], sin, cos, half, half)
                    if found[0] < CONTACT_MARGIN:
                        note(contacts, count, AGENT, BLOCK, found)
                        count += 1

            if count:
                collide(bodies, i, contacts, count, speeds)
            else:
                for body in range(body_count):
                    bodies[i, body, X] += bodies[i, body, SPEED_X] * TICK
                    bodies[i, body, Z] += bodies[i, body, SPEED_Z] * TICK
    return touched, taken


def steer(agent: Array, heading: Array, target: Array, turn: float, look_ahead: float = 0.0) -> Array:
    """For scripted experts: face `target` and go forward. `turn` is the angle of one decision.

    The aim is taken from where the agent will have slid to in `look_ahead` seconds.
    """
    x, z = (target - agent[:, [X, Z]] - look_ahead * agent[:, [SPEED_X, SPEED_Z]]).T
    error = (np.arctan2(x, z) - heading + np.pi) % (2 * np.pi) - np.pi
    return np.where(np.abs(error) < 0.75 * turn, FORWARD, np.where(error > 0, TURN_RIGHT, TURN_LEFT))[:, None]
