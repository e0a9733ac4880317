"""The notes that a scene would send if it were a Unity game with `UnityLab.cs`."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from unitylab.data.columns import Array, take
from unitylab.data.labels import STACKED
from unitylab.data.shaping import GROUP
from unitylab.data.specs import ObservationSpec
from unitylab.data.steps import DecisionSteps, TerminalSteps
from unitylab.scenes.environment import SceneEnvironment
from unitylab.scenes.physics.arena import AGENT, BLOCK, X, Z
from unitylab.scenes.twins.push_block import GOAL_EDGE, HALF_ROOM
from unitylab.wire import notes
from unitylab.wire.notes import Description, SensorNote, Thing

_FRAME_WIDTH = 320
# For some scenes, the objects that their author would track, each with its x, y and angle.
_TRACKED: dict[str, Mapping[Thing, Callable[[Mapping[str, Array]], Any]]] = {
    "PushBlock": {
        Thing("Floor", "#555b63", False, 2 * HALF_ROOM, 2 * HALF_ROOM): lambda state: (0, 0, 0),
        Thing("Goal", "#7dc97d", False, 2 * HALF_ROOM, HALF_ROOM + GOAL_EDGE): lambda state: (
            0,
            (GOAL_EDGE - HALF_ROOM) / 2,
            0,
        ),
        Thing("Block", "#eeeeee", False, 2, 2): lambda state: (*state["bodies"][:, BLOCK, [X, Z]].T, 0),
        Thing("Agent", "#2185d0", False, 1, 1): lambda state: (
            *state["bodies"][:, AGENT, [X, Z]].T,
            np.degrees(state["heading"]),
        ),
    },
}


class NoteWriter:
    def __init__(self, env: SceneEnvironment, key: str) -> None:
        spec, self._layout = env.behaviors[key], 1 + list(env.behaviors).index(key)
        self._painter, self._tracked = env.painter(key), _TRACKED.get(env.name, {})
        self._terms = tuple(
            name for name in env.reward_terms if name not in ("other", GROUP, *env.scene.terms_off)
        )
        self._description = Description(
            self._terms,
            tuple(_described(sensor) for sensor in spec.observation_specs if sensor.labels),
            tuple(spec.action_spec.labels),
            tuple(
                ", ".join(name.replace(",", ";") for name in one) for one in spec.action_spec.option_labels
            ),
            tuple(self._tracked),
            self._painter is not None,
            env.step_limit_of(key) or 0,
            decision_period=1,
        )
        self.is_described = False  # since the last reset
        self.watched = 0.0  # a serial, which is an agent's id plus 1

    def write(self, agents: DecisionSteps | TerminalSteps) -> list[bytes]:
        if not len(agents):
            return []
        columns = [agents.terms.get(name, 0) for name in self._terms]
        columns += [value for place in self._tracked.values() for value in place(agents.snapshot)]
        values = np.zeros((len(agents), len(columns)), np.float32)
        for index, column in enumerate(columns):
            values[:, index] = column
        serials = (agents.agent_id + 1).tolist()
        written = notes.write_notes(self._layout, serials, values)
        if not self.is_described:
            written[0] += notes.write_block(notes.DESCRIPTION, notes.write_description(self._description))
            self.is_described = True
        if self.watched in serials:
            row = serials.index(self.watched)
            written[row] += self._frame(take(agents.snapshot, row))
        return written

    def _frame(self, state: Mapping[str, Array]) -> bytes:
        from unitylab.views.toolkit.pictures import to_image

        if not (self._painter and (picture := self._painter(state))):
            return b""
        image, file = to_image(picture, _FRAME_WIDTH), io.BytesIO()
        image.thumbnail((_FRAME_WIDTH, _FRAME_WIDTH))
        image.save(file, "PNG", compress_level=1)
        return notes.write_block(notes.FRAME, file.getvalue())


def _described(sensor: ObservationSpec) -> SensorNote:
    name = STACKED.sub("", sensor.name, count=1)
    if not sensor.ray_angles:
        return SensorNote(name, tuple(sensor.labels))
    tags = sensor.labels[: len(sensor.labels) // len(sensor.ray_angles) - 2]
    return SensorNote(name, (), tuple(sensor.ray_angles), tuple(tag.partition(": ")[2] for tag in tags))
