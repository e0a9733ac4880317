"""Messages that travel beside observations and actions, and their framing. Numbers are little-endian."""

from __future__ import annotations

import abc
import struct
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from unitylab.data.errors import UsageError
from unitylab.wire.errors import WireError

MAX_OUTGOING_BYTES = 4 * 2**20 - 2**16  # a player accepts replies of 4 MiB, actions included
_FRAME_HEADER = struct.Struct("<16si")


class OutgoingMessage:
    """Write values in the order in which the C# side reads them."""

    def __init__(self) -> None:
        self.buffer = bytearray()

    def write_bool(self, value: bool) -> None:
        self._write("?", value)

    def write_int32(self, value: int) -> None:
        self._write("i", value)

    def write_float32(self, value: float) -> None:
        self._write("f", value)

    def write_float32_list(self, values: Sequence[float]) -> None:
        self._write(f"i{len(values)}f", len(values), *values)

    def write_string(self, value: str) -> None:
        if not value.isascii():
            raise UsageError(f"Unity's side channels carry only ASCII text, so {value!r:.80} cannot be sent.")
        self._write(f"i{len(value)}s", len(value), value.encode())

    def set_raw_bytes(self, buffer: bytes) -> None:
        """Replace all that has been written."""
        self.buffer = bytearray(buffer)

    def _write(self, layout: str, *values: Any) -> None:
        try:
            self.buffer += struct.pack(f"<{layout}", *values)
        except (struct.error, OverflowError) as error:
            raise UsageError(f"{values[-1]!r:.80} does not fit its 32-bit field: {error}.") from None

    def __repr__(self) -> str:
        return f"OutgoingMessage({len(self.buffer)} bytes)"


class IncomingMessage:
    """Read values in the order in which they were written. Past the end, each read gives its default."""

    def __init__(self, buffer: bytes, offset: int = 0) -> None:
        self.buffer, self.offset = buffer, offset

    def read_bool(self, default_value: bool = False) -> bool:
        return default_value if self._at_end else self._take(1) != b"\0"

    def read_int32(self, default_value: int = 0) -> int:
        return default_value if self._at_end else struct.unpack("<i", self._take(4))[0]

    def read_float32(self, default_value: float = 0.0) -> float:
        return default_value if self._at_end else struct.unpack("<f", self._take(4))[0]

    def read_float32_list(self, default_value: list[float] | None = None) -> list[float]:
        if self._at_end:
            return default_value or []
        return [value for (value,) in struct.iter_unpack("<f", self._take(4 * self.read_int32()))]

    def read_string(self, default_value: str = "") -> str:
        return default_value if self._at_end else self._take(self.read_int32()).decode("ascii", "replace")

    def get_raw_bytes(self) -> bytes:
        """The whole message, whatever has been read."""
        return bytes(self.buffer)

    @property
    def _at_end(self) -> bool:
        return self.offset >= len(self.buffer)

    def _take(self, size: int) -> bytes:
        if not 0 <= size <= len(self.buffer) - self.offset:
            raise WireError(
                f"a side-channel message of {len(self.buffer)} bytes ends in the middle of a value"
            )
        self.offset += size
        return self.buffer[self.offset - size : self.offset]

    def __repr__(self) -> str:
        return f"IncomingMessage({len(self.buffer)} bytes, {self.offset} read)"


class SideChannel(abc.ABC):
    """Pass instances to `ul.open(…, side_channels=[…])`. The C# side uses the same `channel_id`."""

    def __init__(self, channel_id: uuid.UUID | str) -> None:
        try:
            self.channel_id = uuid.UUID(str(channel_id))
        except ValueError:
            raise UsageError(f"channel_id must be a UUID, not {channel_id!r}.") from None
        self.message_queue: list[bytes] = []

    def queue_message_to_send(self, msg: OutgoingMessage) -> None:
        """The message leaves with the next step or reset, and goes to every player."""
        if sum(map(len, self.message_queue)) + len(msg.buffer) > MAX_OUTGOING_BYTES:
            raise UsageError("A player accepts just under 4 MiB in one step. Spread the data over several.")
        self.message_queue.append(bytes(msg.buffer))

    @abc.abstractmethod
    def on_message_received(self, msg: IncomingMessage) -> None:
        """Called during a step or reset, once for each message."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channel_id})"


def join_frames(messages: Iterable[tuple[uuid.UUID, bytes]]) -> bytes:
    return b"".join(_FRAME_HEADER.pack(channel.bytes_le, len(body)) + body for channel, body in messages)


def split_frames(data: bytes) -> Iterator[tuple[uuid.UUID, bytes]]:
    position = 0
    while position < len(data):
        start = position + _FRAME_HEADER.size
        channel, size = _FRAME_HEADER.unpack_from(data, position) if start <= len(data) else (b"", -1)
        if not 0 <= size <= len(data) - start:
            raise WireError(f"its side-channel data is malformed: the frame at byte {position} is cut short")
        position = start + size
        yield uuid.UUID(bytes_le=channel), data[start:position]
