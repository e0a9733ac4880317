"""Pictures of a Gymnasium task."""

from __future__ import annotations

import functools
import textwrap
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from unitylab.data.canvas import Canvas
from unitylab.data.columns import Array
from unitylab.data.frames import as_stored
from unitylab.gym.tasks import make_task, sensors_of

MOST_STEPS_DRAWN = 30_000  # of an episode, so that an endless one does not fill the memory
_MOST_TILES = 1500


@dataclass(eq=False)
class Script:
    """What it takes to play an episode again."""

    seed: int
    actions: list[Any] = field(default_factory=list)
    steps: int = 0

    def add(self, action: Any) -> None:
        self.steps += 1
        if self.steps <= MOST_STEPS_DRAWN:
            self.actions.append(action if isinstance(action, int) else action.copy())  # tasks may change it


class Camera:
    """Draws a moment by playing its episode again in a spare copy, so only what is looked at is rendered."""

    def __init__(self, task_id: str, options: dict[str, Any]) -> None:
        self._task_id, self._options = task_id, options
        self._spare: Any = None
        self._script: Script | None = None
        self._step, self._seen = 0, None
        self._draw = functools.lru_cache(maxsize=32)(self._draw_afresh)

    def __reduce__(self) -> tuple[Any, ...]:
        return Camera, (self._task_id, self._options)

    def __call__(self, state: Mapping[str, Any]) -> Canvas:
        return self._draw(state["script"][0], int(state["step"]), int(state["checksum"]))

    def close(self) -> None:
        spare, self._spare, self._script = self._spare, None, None
        if spare is not None:
            spare.close()

    def _draw_afresh(self, script: Script, step: int, checksum: int) -> Canvas:
        if step > MOST_STEPS_DRAWN:
            return _notice(f"Only the first {MOST_STEPS_DRAWN:,} steps of an episode are drawn.")
        try:
            self._play(script, step)
            _, read = next(sensors_of(self._spare.observation_space))
            if checksums(as_stored(read([self._seen])))[0] != checksum:
                return _notice("No picture: the task does not repeat itself from the same seed and actions.")
            return _mosaic(self._spare.render())
        except Exception as error:  # most often pygame is missing, which must not stop a view
            return _notice(f"No picture: {error}")

    def _play(self, script: Script, step: int) -> None:
        if self._spare is None:
            self._spare = make_task(self._task_id, {**self._options, "render_mode": "rgb_array"})
        earlier, self._script = self._script, None  # until the spare has got there
        if script is not earlier or step < self._step:
            self._step, self._seen = 0, self._spare.reset(seed=script.seed)[0]
        for action in script.actions[self._step : step]:
            self._seen = self._spare.step(action if isinstance(action, int) else action.copy())[0]
        self._script, self._step = script, step


def checksums(sensor: Array) -> Array:
    """One for each agent, to tell whether an episode that is played again takes the same course."""
    return np.array([zlib.crc32(row.tobytes()) for row in sensor])


def _notice(text: str) -> Canvas:
    canvas, lines = Canvas(), textwrap.wrap(text, 40, max_lines=6)
    canvas.view(-13, 13, -1.5 * len(lines) - 0.5, 2)
    for number, line in enumerate(lines):
        canvas.text(0, -1.5 * number, line, height=1)
    return canvas


def _mosaic(frame: Array) -> Canvas:
    """A frame as rectangles of one colour each, at the finest resolution that needs few enough."""
    image = Image.fromarray(np.asarray(frame, np.uint8)).convert("RGB")
    for side in (640, 320, 160, 80, 36):
        small = image.copy()
        small.thumbnail((side, side), Image.Resampling.NEAREST)
        small = small.quantize(32, Image.Quantize.FASTOCTREE)
        pixels = np.asarray(small)
        ground = np.bincount(pixels.ravel()).argmax()
        # A run of one colour in a row is a tile, and rows that repeat the one above make it taller.
        tops = np.flatnonzero(np.r_[True, (pixels[1:] != pixels[:-1]).any(axis=1)])
        rows = pixels[tops]
        starts = np.flatnonzero(np.c_[np.ones(len(rows), bool), rows[:, 1:] != rows[:, :-1]])
        shown = rows.flat[starts] != ground
        if shown.sum() <= _MOST_TILES:
            break
    palette = bytes(small.getpalette() or ())
    colors = ["#" + palette[at : at + 3].hex() for at in range(0, len(palette), 3)]
    canvas, heights = Canvas(), np.diff(tops, append=small.height)
    canvas.view(0, small.width, -small.height, 0, colors[ground])
    for start, width in zip(starts[shown], np.diff(starts, append=rows.size)[shown], strict=True):
        row, left = divmod(start, small.width)
        # Tiles overlap those drawn after them, or the background would show through the seams.
        right, top, bottom = left + width + 0.5, -tops[row], -tops[row] - heights[row] - side / 400
        canvas.polygon([(left, top), (right, top), (right, bottom), (left, bottom)], colors[rows[row, left]])
    return canvas
