"""The messages that only Unity's side reads or writes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array
from unitylab.data.samplers import Gaussian, MultiRange, Sampler, Uniform
from unitylab.data.specs import ActionSpec, BehaviorSpec
from unitylab.data.steps import DecisionSteps, TerminalSteps
from unitylab.wire.channels import ENGINE_SETTINGS
from unitylab.wire.errors import WireError
from unitylab.wire.messages import Message
from unitylab.wire.notes import SENSOR
from unitylab.wire.observations import encode_observation, float_rows
from unitylab.wire.side_channels import IncomingMessage

_PNG_LEVEL = 1  # on one machine, time is dearer than bytes


class RecordWriter:
    """Writes one behaviour's records. Mostly the same agents decide at every step, as they do in a scene."""

    def __init__(self, spec: BehaviorSpec) -> None:
        self._sensors = spec.observation_specs
        # The first step's records. Parsing them and overwriting the values is several times as quick as
        # building each record anew.
        self._template, self._ids = b"", b""

    def write(
        self, deciding: DecisionSteps, ended: TerminalSteps, listed: Message, notes: Sequence[bytes]
    ) -> None:
        """Fill an empty list of records, terminals first. There is a note for each, or none at all."""
        if deciding.agent_id.tobytes() != self._ids:
            self._ids = deciding.agent_id.tobytes()
            self._append(deciding, listed, bool(notes))
            self._template = listed.SerializeToString()
            listed.Clear()
        for record, interrupted in zip(
            self._append(ended, listed, bool(notes)), ended.interrupted.tolist(), strict=True
        ):
            record.done, record.max_step_reached = True, interrupted

        listed.MergeFromString(self._template)
        for record, note in zip(listed.value if notes else (), notes, strict=True):
            record.observations[-1].compressed_data = note
        records = listed.value[len(ended) :]
        if not records:
            return
        for record, reward, shared in zip(
            records, deciding.reward.tolist(), deciding.group_reward.tolist(), strict=True
        ):
            record.reward, record.group_reward = reward, shared
        if deciding.action_mask:
            for record, mask in zip(records, _row_bytes(np.hstack(deciding.action_mask)), strict=True):
                record.action_mask = mask
        for index, (sensor, values) in enumerate(zip(self._sensors, deciding.raw_obs, strict=True)):
            if values.dtype == np.uint8:
                for record, image in zip(records, values, strict=True):
                    record.observations[index].Clear()
                    encode_observation(image, sensor, record.observations[index], _PNG_LEVEL)
            else:
                for record, floats in zip(records, _row_bytes(values.astype("<f4", copy=False)), strict=True):
                    record.observations[index].float_data.data = floats

    def _append(
        self, agents: DecisionSteps | TerminalSteps, listed: Message, has_notes: bool
    ) -> list[Message]:
        records = []
        for row, (agent, reward) in enumerate(zip(agents, agents.reward.tolist(), strict=True)):
            records.append(
                listed.value.add(
                    id=agent,
                    reward=reward,
                    group_id=agents.group_id[row],
                    group_reward=agents.group_reward[row],
                )
            )
            for sensor, values in zip(self._sensors, agents.raw_obs, strict=True):
                encode_observation(values[row], sensor, records[-1].observations.add(), _PNG_LEVEL)
            if has_notes:
                records[-1].observations.add(name=SENSOR, shape=[0], compression_type="PNG")
        return records


def _row_bytes(array: Array) -> list[bytes]:
    data, width = array.tobytes(), array[0].nbytes
    return [data[row * width : (row + 1) * width] for row in range(len(array))]


def read_actions(sent: Sequence[Message], spec: ActionSpec, agents: int) -> ActionTuple:
    """Entry i is for the i-th deciding agent. What is missing or empty is zeros, and a surplus is ignored."""
    sent = sent[:agents]
    actions = spec.empty_action(agents)
    if sent and spec.continuous_size:
        zeros = bytes(4 * spec.continuous_size)
        packed = [action.continuous_actions or zeros for action in sent]
        actions.continuous[: len(sent)] = float_rows(packed, spec.continuous_size)
    if sent and spec.discrete_size:
        choices = [action.discrete_actions[:] or [0] * spec.discrete_size for action in sent]
        for count in set(map(len, choices)) - {spec.discrete_size}:
            raise WireError(f"it has {count} choices where {spec.discrete_size} are expected")
        actions.discrete[: len(sent)] = choices
    return actions


def read_time_scale(body: bytes) -> float | None:
    """None for the other engine settings, which are about a window."""
    message = IncomingMessage(body)
    return message.read_float32() if message.read_int32() == ENGINE_SETTINGS.index(("time_scale",)) else None


def read_parameter(body: bytes) -> tuple[str, float | Sampler]:
    message = IncomingMessage(body)
    name, is_sampler = message.read_string(), message.read_int32()
    if not is_sampler:
        return name, message.read_float32()
    message.read_int32()  # the sampler's seed; a scene draws from each agent's own stream instead
    match message.read_int32():
        case 0:
            return name, Uniform(message.read_float32(), message.read_float32())
        case 1:
            return name, Gaussian(message.read_float32(), message.read_float32())
        case 2:
            bounds = message.read_float32_list()
            return name, MultiRange(list(zip(bounds[::2], bounds[1::2], strict=False)))
    raise WireError(f"its parameter {name!r} has an unknown kind of sampler")
