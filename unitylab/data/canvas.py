"""A picture as a list of shapes, which the views turn into SVG or pixels."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from unitylab._display import Displayable
from unitylab.data.columns import Array


@dataclass(frozen=True)
class Shape:
    kind: Literal["polygon", "circle", "line", "text", "image"]
    points: Array  # (n, 2): corners, or the centre of a circle or text
    color: str
    size: float = 0.0  # a circle's radius, a line's width or a text's height
    text: str = ""
    pixels: Array | None = None  # an image's, as (height, width, 3) bytes


class Canvas(Displayable):
    """What `Scene.draw` paints on. x runs right and y up, in the scene's own units; later shapes go on top.

    Colours are CSS names, "#rrggbb" or "#rrggbbaa".
    """

    def __init__(self) -> None:
        self.shapes: list[Shape] = []
        self.view(-1, 1, -1, 1)

    def view(self, left: float, right: float, bottom: float, top: float, background: str = "#20252e") -> None:
        """Choose the region shown."""
        self.bounds = (float(left), float(right), float(bottom), float(top))
        self.background = background

    def polygon(self, points: ArrayLike, color: str) -> None:
        self.shapes.append(Shape("polygon", _points(points), color))

    def rectangle(self, x: float, y: float, width: float, height: float, color: str) -> None:
        """A rectangle centred on (x, y)."""
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (width / 2, height / 2)
        self.polygon(corners + np.array([x, y]), color)

    def circle(self, x: float, y: float, radius: float, color: str) -> None:
        self.shapes.append(Shape("circle", _points((x, y)), color, float(radius)))

    def line(self, points: ArrayLike, color: str, width: float = 0.05) -> None:
        self.shapes.append(Shape("line", _points(points), color, float(width)))

    def text(self, x: float, y: float, text: str, color: str = "white", height: float = 0.5) -> None:
        """Text centred on (x, y)."""
        self.shapes.append(Shape("text", _points((x, y)), color, float(height), str(text)))

    def image(self, x: float, y: float, width: float, height: float, pixels: ArrayLike) -> None:
        """An array of (rows, columns, 3) bytes, stretched over a rectangle centred on (x, y)."""
        corners = [(x - width / 2, y + height / 2), (x + width / 2, y - height / 2)]
        self.shapes.append(Shape("image", _points(corners), "black", pixels=np.asarray(pixels, np.uint8)))

    def __repr__(self) -> str:
        return f"Canvas({len(self.shapes)} shapes)"


def _points(points: ArrayLike) -> Array:
    return np.array(points, float).reshape(-1, 2)


# Draws one agent from its row of a scene's snapshot, if that holds anything to draw.
Painter = Callable[[Mapping[str, Array]], Canvas | None]
