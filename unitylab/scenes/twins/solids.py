"""Shaded boxes and balls in perspective, and Unity's blue agent. x runs right, y up and z away."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from unitylab.data.canvas import Canvas
from unitylab.data.columns import Array

Color = tuple[int, int, int]

BACKDROP, SHADOW = "#2a303c", "#00000048"
AGENT_BLUE, HEADBAND, FEATURES = (62, 180, 255), (255, 190, 60), (20, 28, 44)
TOP, FRONT = (1, 1), (2, -1)  # a face is an axis and a sign

_TOWARDS_LIGHT = np.array([-0.3, 0.8, -0.52])
SQUARE = np.array([(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)])
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
RING = np.vstack([CIRCLE, CIRCLE[:1]])  # closed, for a line


def lit(color: Color, brightness: float) -> str:
    return "#" + "".join(f"{min(255, round(channel * brightness)):02x}" for channel in color)


def axes_of(quaternion: Array) -> Array:
    """A turned body's own x, y and z directions, as rows."""
    swing = np.cross(quaternion[:3], np.eye(3))
    return np.eye(3) + 2 * (quaternion[3] * swing + np.cross(quaternion[:3], swing))


@dataclass(frozen=True)
class Box:
    centre: ArrayLike
    half_size: ArrayLike
    axes: Array = field(default_factory=lambda: np.eye(3))

    def local(self, point: ArrayLike) -> Array:
        """`point` along the box's own axes, on which its faces lie at ±1."""
        return self.axes @ np.subtract(point, self.centre) / self.half_size

    def on_face(self, face: tuple[int, int], outline: Array) -> Array:
        """Points in space for a flat `outline`, where ±1 is the face's edge. On a side, y comes second."""
        axis, sign = face
        local = np.full((len(outline), 3), float(sign))
        local[:, [(2, 1), (0, 2), (0, 1)][axis]] = outline
        return (local * self.half_size) @ self.axes + self.centre


class Camera:
    """Paints solids on a 4:3 canvas, `width` units across at `target`. Paint the furthest first."""

    def __init__(self, canvas: Canvas, eye: ArrayLike, target: ArrayLike, width: float) -> None:
        self.canvas, self.eye = canvas, np.array(eye, float)
        forward = np.subtract(target, self.eye)
        right = np.array([forward[2], 0, -forward[0]])
        axes = np.array([right, np.cross(forward, right), forward])
        self._axes = axes / np.linalg.norm(axes, axis=1, keepdims=True)
        self._distance = np.linalg.norm(forward)
        canvas.view(-width / 2, width / 2, -width * 3 / 8, width * 3 / 8, BACKDROP)

    def project(self, points: ArrayLike) -> Array:
        """Where points in space fall on the canvas."""
        seen = (points - self.eye) @ self._axes.T
        return seen[..., :2] * self._distance / seen[..., 2:]

    def faces_seen(self, box: Box) -> list[tuple[int, int]]:
        eye = box.local(self.eye)
        return [(axis, sign) for axis in range(3) for sign in (-1, 1) if sign * eye[axis] > 1]

    def is_behind(self, point: ArrayLike, box: Box) -> bool:
        local = box.local(point)
        return all(sign * local[axis] < 1 for axis, sign in self.faces_seen(box))

    def decal(self, box: Box, face: tuple[int, int], outline: Array, color: Color | str) -> None:
        """Paint a shape on one face. A colour given as numbers is shaded by how the face meets the light."""
        if not isinstance(color, str):
            color = lit(color, 0.68 + 0.42 * face[1] * box.axes[face[0]] @ _TOWARDS_LIGHT)
        self.canvas.polygon(self.project(box.on_face(face, outline)), color)

    def box(self, box: Box, color: Color) -> None:
        for face in self.faces_seen(box):
            self.decal(box, face, SQUARE, color)

    def agent(self, box: Box, glance: ArrayLike = (0, 0), worried: bool = False) -> None:
        """The blue cube with its headband. Its eyes follow `glance`, from -1 to 1 rightwards and upwards."""
        self.box(box, AGENT_BLUE)
        faces = self.faces_seen(box)
        for face in faces:
            if face[0] != TOP[0]:
                self.decal(box, face, SQUARE * (1, 0.13) + (0, 0.6), HEADBAND)
        if FRONT in faces:
            for eye in np.array([(-0.42, 0.05), (0.42, 0.05)]):
                self.decal(box, FRONT, CIRCLE * 0.22 + eye, "#f4f8fc")
                self.decal(box, FRONT, CIRCLE * 0.13 + eye + np.multiply(glance, 0.07), FEATURES)
            smile = CIRCLE[[*range(12, 24), 0]] * (0.26, 0.18) + (0, -0.42)
            self.decal(box, FRONT, CIRCLE * (0.13, 0.17) + (0, -0.54) if worried else smile, FEATURES)

    def label(self, point: ArrayLike, text: str, color: str, height: float) -> None:
        x, y = self.project(point)
        self.canvas.text(x, y, text, color, height)

    def ball(self, centre: Array, radius: float, color: Color) -> None:
        """Discs that get smaller and brighter towards the highlight."""
        middle, edge = self.project([centre, centre + radius * self._axes[0]])
        size = edge[0] - middle[0]
        for inwards in np.linspace(0, 0.85, 10):
            x, y = middle + size * inwards * np.array([-0.3, 0.45])
            self.canvas.circle(x, y, size * (1 - inwards), lit(color, 0.6 + 0.55 * inwards**0.8))
