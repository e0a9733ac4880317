"""Plain arrays in place of `DecisionSteps`, for asking a policy what it would do."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.errors import SpecMismatchError, UsageError
from unitylab.data.specs import BehaviorSpec, ObservationSpec
from unitylab.data.steps import BehaviorSteps, DecisionSteps, Steps
from unitylab.data.text import counted


def as_decisions(spec: BehaviorSpec, x: Any, *, has_memory: bool = False) -> DecisionSteps:
    """`x` as agents that decide, with no option masked. `DecisionSteps` pass through.

    `x` is a list with an array for each sensor, or the array itself if there is one sensor. An array is one
    observation or a batch of them. Sensors that no network reads may be left out: empty ones, and those that
    carry reward terms. A policy that `has_memory` takes no arrays.
    """
    if isinstance(x, DecisionSteps):
        return x
    if isinstance(x, Steps | BehaviorSteps):
        raise UsageError("A policy takes the agents that decide, not the whole step. Pass steps.decisions.")
    if has_memory:
        raise UsageError(
            "This policy has memory, and a plain array says neither which agent it is from nor whether an "
            "episode has just begun. Pass steps.decisions. For the first step of an episode, "
            "ul.DecisionSteps(obs, rewards, agent_ids) will do."
        )
    sensors = spec.observation_specs
    batches = {index: _batch(sensors[index], index, values) for index, values in _by_sensor(spec, x).items()}
    counts = [len(batch) for batch in batches.values()]
    if len(set(counts)) != 1:
        raise SpecMismatchError(f"The arrays hold {counts} observations. Give as many for each sensor.")
    rows = counts[0]
    obs = [
        batches[index] if index in batches else np.zeros((rows, *sensor.shape), np.float32)
        for index, sensor in enumerate(sensors)
    ]
    masks = [np.zeros((rows, size), bool) for size in spec.action_spec.discrete_branches]
    return DecisionSteps(obs, np.zeros(rows), np.arange(rows), masks or None)


def _by_sensor(spec: BehaviorSpec, x: Any) -> dict[int, Any]:
    sensors = spec.observation_specs
    read = [
        index for index, sensor in enumerate(sensors) if math.prod(sensor.shape) and not sensor.reward_term
    ]
    is_list = isinstance(x, Sequence) and not isinstance(x, str)
    if len(read) == 1 and not isinstance(x, Mapping):
        # A list can also be the one sensor's numbers or rows, so it has to look like an array for each.
        if is_list and len(x) == len(sensors) and all(map(_could_be, sensors, x)):
            return dict(enumerate(x))
        return {read[0]: x[0] if is_list and len(x) == 1 and _could_be(sensors[read[0]], x[0]) else x}
    for wanted in (range(len(sensors)), read):
        if is_list and len(x) == len(wanted):
            return dict(zip(wanted, x, strict=True))
    given = f"a list of {len(x)}" if is_list else f"a single {type(x).__name__}"
    raise SpecMismatchError(
        f"This policy has {counted(len(sensors), 'sensor')}: {', '.join(map(str, sensors))}. Give "
        f"steps.decisions, or a list with an array for each sensor in that order, not {given}."
    )


def _could_be(sensor: ObservationSpec, values: Any) -> bool:
    array = _numbers(values)
    return array is not None and sensor.shape in (array.shape, array.shape[1:])


def _numbers(values: Any) -> Array | None:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError):  # rows of unequal length, or a tensor with a gradient
        return None
    return array if array.dtype.kind in "biuf" else None


def _batch(sensor: ObservationSpec, index: int, values: Any) -> Array:
    array, shape = _numbers(values), sensor.shape
    if array is not None and shape in (array.shape, array.shape[1:]):
        return array[None] if array.shape == shape else array
    wanted = (
        f"Sensor {index}, {sensor}, takes numbers of shape {shape} for one observation, or "
        f"(rows, {', '.join(map(str, shape))}) for several"
    )
    if array is None:
        raise UsageError(f"{wanted}, not {values!r:.80}. Give an array, or steps.decisions.")
    channels_last = sensor.is_image and array.shape[-3:] == (*shape[1:], shape[0])
    hint = " Images have their channels first: use np.moveaxis(image, -1, -3)." * channels_last
    raise SpecMismatchError(f"{wanted}, not {array.shape}.{hint}")
