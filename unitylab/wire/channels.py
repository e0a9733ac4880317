"""The side channels that Unity's package provides."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Mapping

from unitylab.data.errors import UsageError, unknown_name
from unitylab.data.history import Aggregation, Stat
from unitylab.data.samplers import Gaussian, MultiRange, Sampler, Uniform, is_finite_number
from unitylab.wire.errors import WireError
from unitylab.wire.side_channels import IncomingMessage, OutgoingMessage, SideChannel

ENGINE = uuid.UUID("e951342c-4f7e-11ea-b238-784f4387d1f7")
PARAMETERS = uuid.UUID("534c891e-810f-11ea-a9d0-822485860400")
STATS = uuid.UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520")
FLOAT_PROPERTIES = uuid.UUID("60ccf7d0-4f7e-11ea-b238-784f4387d1f7")

# A message's first number is the position here of the setting that it holds.
ENGINE_SETTINGS = [
    ("width", "height"),
    ("quality_level",),
    ("time_scale",),
    ("target_frame_rate",),
    ("capture_frame_rate",),
]
_CONSTANT, _SAMPLER = range(2)
_UNIFORM, _GAUSSIAN, _MULTI_RANGE = range(3)


def engine_messages(settings: Mapping[str, float]) -> Iterator[bytes]:
    known = [name for names in ENGINE_SETTINGS for name in names]
    for name in settings.keys() - set(known):
        raise unknown_name("engine setting", name, known)
    if ("width" in settings) != ("height" in settings):
        raise UsageError("Give width and height together.")
    for kind, names in enumerate(ENGINE_SETTINGS):
        if names[0] in settings:
            message = OutgoingMessage()
            message.write_int32(kind)
            for name in names:
                _write_setting(message, name, settings[name])
            yield bytes(message.buffer)


def _write_setting(message: OutgoingMessage, name: str, value: float) -> None:
    if name == "time_scale" and is_finite_number(value):
        message.write_float32(value)
    elif is_finite_number(value) and value == int(value):
        message.write_int32(int(value))
    else:
        kind = "number" if name == "time_scale" else "whole number"
        raise UsageError(f"The engine setting {name} must be a {kind}, not {value!r:.80}.")


def parameter_message(name: str, value: float | Sampler, seed: int) -> bytes:
    message = OutgoingMessage()
    message.write_string(name)
    message.write_int32(_SAMPLER if isinstance(value, Sampler) else _CONSTANT)
    if isinstance(value, Sampler):
        message.write_int32(seed)
    match value:
        case Uniform(first, second) | Gaussian(first, second):
            message.write_int32(_UNIFORM if isinstance(value, Uniform) else _GAUSSIAN)
            message.write_float32(first)
            message.write_float32(second)
        case MultiRange(intervals):
            message.write_int32(_MULTI_RANGE)
            message.write_float32_list([bound for interval in intervals for bound in interval])
        case _:
            message.write_float32(value)
    return bytes(message.buffer)


def read_stat(body: bytes) -> Stat:
    message = IncomingMessage(body)
    name, value, aggregation = message.read_string(), message.read_float32(), message.read_int32()
    if not 0 <= aggregation < len(Aggregation):
        raise WireError(f"its statistic {name!r} asks for the unknown aggregation {aggregation}")
    return Stat(name, value, Aggregation(aggregation))


class FloatPropertiesChannel(SideChannel):
    """Named numbers that either side can set."""

    def __init__(self, channel_id: uuid.UUID | str | None = None) -> None:
        super().__init__(channel_id or FLOAT_PROPERTIES)
        self._properties: dict[str, float] = {}

    def on_message_received(self, msg: IncomingMessage) -> None:
        key = msg.read_string()
        self._properties[key] = msg.read_float32()

    def set_property(self, key: str, value: float) -> None:
        message = OutgoingMessage()
        message.write_string(key)
        message.write_float32(value)
        self.queue_message_to_send(message)
        self._properties[key] = value

    def get_property(self, key: str) -> float | None:
        return self._properties.get(key)

    def list_properties(self) -> list[str]:
        return list(self._properties)

    def get_property_dict_copy(self) -> dict[str, float]:
        return dict(self._properties)


class RawBytesChannel(SideChannel):
    """Bytes in both directions, in whatever format the two sides agree on."""

    def __init__(self, channel_id: uuid.UUID | str) -> None:
        super().__init__(channel_id)
        self._received: list[bytes] = []

    def on_message_received(self, msg: IncomingMessage) -> None:
        self._received.append(msg.get_raw_bytes())

    def send_raw_data(self, data: bytes) -> None:
        message = OutgoingMessage()
        message.set_raw_bytes(data)
        self.queue_message_to_send(message)

    def get_and_clear_received_messages(self) -> list[bytes]:
        received, self._received = self._received, []
        return received
