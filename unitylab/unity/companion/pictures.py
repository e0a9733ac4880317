"""A picture of a Unity game: its tracked objects from above, and beside them the watched agent's camera."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from unitylab.data.canvas import Canvas
from unitylab.data.columns import Array
from unitylab.wire import png
from unitylab.wire.errors import WireError
from unitylab.wire.notes import Thing

FRAME = "frame"  # in a snapshot. Its other keys count the things, so that all rows under one are equally long
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2
_FURTHEST = 1e9


def snapshot_of(looks: ArrayLike, serials: Array, places: Array) -> dict[str, Array]:
    """Each row has the number of its look, the agent's serial, and each thing's x, y and angle."""
    rows = np.empty((len(places), 2 + places.shape[1]), np.float32)
    rows[:, 0], rows[:, 1], rows[:, 2:] = looks, serials, places
    return {str(places.shape[1] // 3): rows}


def serial_in(state: Mapping[str, Array]) -> int:
    """What `UnityLab.cs` calls the agent in this row of a snapshot; 0 if it has no picture."""
    return int(_own_row(state)[1])


def _own_row(state: Mapping[str, Array]) -> Array:
    return next((row for name, row in state.items() if name != FRAME and row[0]), np.zeros(2))


class GamePainter:
    def __init__(self) -> None:
        self.looks: list[tuple[Thing, ...]] = [()]
        self._numbers: dict[tuple[Thing, ...], int] = {}

    def look_of(self, things: tuple[Thing, ...]) -> int:
        if things not in self._numbers:
            self._numbers[things] = len(self.looks)
            self.looks.append(things)
        return self._numbers[things]

    def __call__(self, state: Mapping[str, Array]) -> Canvas | None:
        row, canvas, pixels = _own_row(state), Canvas(), _decoded(state.get(FRAME))
        things, places = self.looks[int(row[0])], row[2:].reshape(-1, 3).astype(float)
        if not things and pixels is None:
            return None
        half = _draw_from_above(canvas, things, places) if things else 1.0
        left, width = (-half if things else half), 0.0
        if pixels is not None:
            width = 2 * half * float(np.clip(pixels.shape[1] / pixels.shape[0], 0.25, 4))
            canvas.image(half + width / 2, 0, width, 2 * half, pixels)
        canvas.view(left, half + width, -half, half)
        return canvas


def _decoded(frame: object) -> Array | None:
    try:
        return png.pixels_of(frame)[..., :3] if isinstance(frame, png.Png) else None
    except WireError:
        return None


def _draw_from_above(canvas: Canvas, things: tuple[Thing, ...], places: Array) -> float:
    """Returns half the side of a square that holds them all. The last thing is the agent."""
    present = [
        (thing, place) for thing, place in zip(things, places, strict=True) if (abs(place) < _FURTHEST).all()
    ]
    half = _roomy(max((abs(_outline(thing, place)).max() for thing, place in present), default=1))
    step = 10 ** math.floor(math.log10(half / 1.5))
    for line in step * np.arange(-(half // step), half // step + 1):
        canvas.line([(line, -half), (line, half)], "#ffffff14", half / 200)
        canvas.line([(-half, line), (half, line)], "#ffffff14", half / 200)
    # The floor goes first, and the agent last.
    present.sort(key=lambda pair: (pair[0] is things[-1], -pair[0].width * pair[0].depth))
    for thing, place in present:
        seen = thing._replace(width=max(thing.width, half / 25), depth=max(thing.depth, half / 25))
        outline = _outline(seen, place)
        canvas.polygon(outline, thing.color)
        canvas.line([*outline, outline[0]], "#ffffff80", half / 150)
        if thing is things[-1]:
            nose = _turned(np.array([(0, 0), (0, seen.depth / 2 + half / 16)]), place)
            canvas.line(nose, "white", half / 60)
    for thing, (x, y, _) in present:
        if max(thing.width, thing.depth) < half / 2:
            canvas.text(
                x, y - max(thing.width, thing.depth) / 2 - half / 11, thing.name[:16], height=half / 11
            )
    canvas.text(0, -0.95 * half, f"grid: {step:g}", "#ffffff99", half / 14)
    return half


def _roomy(reach: float) -> float:
    """In steps, so that the view holds still while things move."""
    return float(2 ** (math.ceil(3 * math.log2(max(1.12 * reach, 0.01))) / 3))


def _outline(thing: Thing, place: Array) -> Array:
    angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    shape = np.column_stack([np.cos(angles), np.sin(angles)]) / 2 if thing.round else _CORNERS
    return _turned(shape * (thing.width, thing.depth), place)


def _turned(points: Array, place: Array) -> Array:
    cos, sin = math.cos(math.radians(place[2])), math.sin(math.radians(place[2]))
    return points @ np.array([(cos, -sin), (sin, cos)]) + place[:2]  # clockwise, as Unity turns
