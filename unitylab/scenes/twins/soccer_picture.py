"""SoccerTwos from above. The agent whose picture it is has a ring around it."""

from __future__ import annotations

import numpy as np

from unitylab.data.canvas import Canvas
from unitylab.data.columns import Array
from unitylab.scenes.physics.discs import HEADING
from unitylab.scenes.physics.soccer import BALL, BALL_RADIUS, GOAL_LINE, PLAYERS
from unitylab.scenes.twins.arena_pictures import draw_agent
from unitylab.scenes.twins.solids import AGENT_BLUE, BACKDROP, CIRCLE, RING, SHADOW, lit

_PURPLE, _CHALK = (190, 110, 255), "#ffffff90"


def draw_soccer(canvas: Canvas, bodies: Array, seat: int, walls: Array) -> None:
    canvas.view(-18.5, 18.5, -10.4, 10.4, BACKDROP)
    quarter = np.array([(13.56, 7.51), (15.46, 4.22)])
    outline = np.vstack([quarter, quarter[::-1] * (1, -1), -quarter, quarter[::-1] * (-1, 1)])
    canvas.polygon(outline, "#3f9b4f")
    for x in range(-12, 13, 6):
        canvas.rectangle(x, 0, 3, 15.02, "#46a657")
    canvas.line([(0, -7.51), (0, 7.51)], _CHALK, 0.12)
    canvas.line(2.6 * RING, _CHALK, 0.12)
    for side, color in ((-1, AGENT_BLUE), (1, _PURPLE)):
        canvas.rectangle(side * (GOAL_LINE + 17.36) / 2, 0, 17.36 - GOAL_LINE, 8.3, lit(color, 0.6))
    for wall in walls:
        canvas.line(wall[:4].reshape(2, 2), "#e8ecf2", 0.25)
    canvas.line(1.2 * RING + bodies[seat, :2], "white", 0.1)
    for player, body in enumerate(bodies[:PLAYERS]):
        draw_agent(canvas, body[0], body[1], body[HEADING], 1.1, AGENT_BLUE if player < 2 else _PURPLE)
    x, z = bodies[BALL, :2]
    canvas.circle(x + 0.12, z - 0.15, BALL_RADIUS, SHADOW)
    canvas.circle(x, z, BALL_RADIUS, "white")
    canvas.polygon(0.3 * CIRCLE[::5] + (x, z), "#20252e")
