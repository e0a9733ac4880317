"""The picture of 3DBall."""

from __future__ import annotations

import numpy as np

from unitylab.data.canvas import Canvas
from unitylab.data.columns import Array
from unitylab.scenes.physics.ball import HALF_SIDE
from unitylab.scenes.twins.solids import CIRCLE, SHADOW, TOP, Box, Camera, axes_of

_BALL = (238, 238, 242)


def draw_balancing(canvas: Canvas, rotation: Array, ball: Array, radius: float) -> None:
    zoom = max(1, (5.5 + 2 * radius) / 6.5)  # step back for a large ball
    target = np.array([0, radius + 0.2, 0])
    camera = Camera(canvas, target + zoom * np.array([6, 14, -21]), target, width=13.5 * zoom)
    cube = Box((0, 0, 0), HALF_SIDE, axes_of(rotation))
    hidden = camera.is_behind(ball, cube)
    if hidden:
        camera.ball(ball, radius, _BALL)
    x, y, z = cube.local(ball)
    camera.agent(cube, glance=(np.clip(1.5 * x, -1, 1), 0.8), worried=max(abs(x), abs(z)) > 0.75)
    if y > 1 and TOP in camera.faces_seen(cube):
        # Cast straight down, the shadow shows where the ball will land.
        up = cube.local((0, 1, 0))
        below = np.array([x, z]) - up[::2] * (y - 1) / up[1]
        camera.decal(cube, TOP, np.clip(below + CIRCLE * radius / HALF_SIDE, -1, 1), SHADOW)
    if not hidden:
        camera.ball(ball, radius, _BALL)
