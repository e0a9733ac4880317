"""DungeonEscape from above. The agent whose picture it is has a ring around it."""

from __future__ import annotations

from types import SimpleNamespace

import numpy as np

from unitylab.data.canvas import Canvas
from unitylab.scenes.physics import dungeon
from unitylab.scenes.physics.discs import ABSENT, HEADING, RADIUS, TAG
from unitylab.scenes.twins.arena_pictures import draw_agent, draw_room
from unitylab.scenes.twins.solids import RING

_GOLD = "#ffd24a"
_COLORS = {
    dungeon.WALL: "#8b909a",
    dungeon.KEY: _GOLD,
    dungeon.LOCK: "#c98a3c",
    dungeon.PORTAL: "#b45cff",
}


def draw_dungeon(canvas: Canvas, world: SimpleNamespace, half_room: float) -> None:
    draw_room(canvas, half_room, half_room)
    dragon = world.bodies[dungeon.DRAGON_BODY]
    for shape in world.shapes:
        ends, tag = shape[:4].reshape(2, 2), int(shape[TAG])
        if tag == dungeon.DRAGON:
            draw_agent(canvas, dragon[0], dragon[1], dragon[HEADING], 1.7, (110, 215, 130))
        elif tag != ABSENT and (tag != dungeon.WALL or shape[RADIUS]):  # the room has its walls already
            canvas.line(ends, _COLORS[tag], max(2 * shape[RADIUS], 0.4) + 0.6 * (tag == dungeon.PORTAL))
            if tag == dungeon.KEY:
                canvas.circle(shape[0], shape[1], 0.45, _GOLD)
    canvas.text(0, half_room - 1.7, "door", height=1.1)
    canvas.text(half_room - 3.6, 2.8 - half_room, "portal", height=1.1)
    for seat in np.flatnonzero(world.alive):
        body = world.bodies[seat]
        if seat == world.seat:
            canvas.line(1.2 * RING + body[:2], "white", 0.1)
        draw_agent(canvas, body[0], body[1], body[HEADING], 1.2)
        if world.has_key[seat]:
            canvas.circle(body[0], body[1] + 1.4, 0.45, _GOLD)
