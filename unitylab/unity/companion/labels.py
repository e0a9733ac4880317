"""From a game's description of an agent to the labels on its spec."""

from __future__ import annotations

from dataclasses import replace

from unitylab.data.errors import warn
from unitylab.data.labels import STACKED
from unitylab.data.specs import ActionSpec, BehaviorSpec, ObservationSpec
from unitylab.data.text import counted
from unitylab.data.value_names import ray_labels
from unitylab.wire.notes import Description


def described(behavior: str, spec: BehaviorSpec, description: Description) -> BehaviorSpec:
    sensors = [_sensor(sensor, description) for sensor in spec.observation_specs]
    return BehaviorSpec(sensors, _actions(behavior, spec.action_spec, description))


def _sensor(sensor: ObservationSpec, description: Description) -> ObservationSpec:
    stacked = STACKED.match(sensor.name)
    name, frames = (sensor.name[stacked.end() :], int(stacked[1])) if stacked else (sensor.name, 1)
    notes = [note for note in description.sensors if note.name == name]
    if len(notes) != 1:  # two of one name cannot be told apart
        return sensor
    (note,) = notes
    size = len(note.angles) * (len(note.tags) + 2) or len(note.labels)
    if not size or sensor.shape != (size * frames,):
        return sensor
    labels = ray_labels(note.angles, note.tags) or [one or f"[{i}]" for i, one in enumerate(note.labels)]
    return replace(sensor, labels=labels, stack=frames, ray_angles=note.angles)


def _actions(behavior: str, spec: ActionSpec, description: Description) -> ActionSpec:
    options = [[name.strip() for name in branch.split(",")] for branch in description.options]
    if len(description.actions) == spec.continuous_size:
        spec = replace(spec, labels=description.actions)
    elif description.actions:
        warn(
            f"{behavior} has {counted(spec.continuous_size, 'continuous action')}, but its Unity Lab "
            f"component has {counted(len(description.actions), 'Action Name')}. They are left out."
        )
    if (sizes := tuple(map(len, options))) == spec.discrete_branches:
        spec = replace(spec, option_labels=tuple(map(tuple, options)))
    elif options:
        warn(
            f"{behavior} has branches of the sizes {list(spec.discrete_branches)}, but the Option Names of "
            f"its Unity Lab component come to {list(sizes)}. They are left out."
        )
    return spec
