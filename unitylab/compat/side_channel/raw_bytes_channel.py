from unitylab.wire import channels

__all__ = ["RawBytesChannel"]


class RawBytesChannel(channels.RawBytesChannel):
    """Bytes in both directions. They arrive as bytearrays."""

    def get_and_clear_received_messages(self) -> list[bytearray]:  # type: ignore[override]
        return [bytearray(message) for message in super().get_and_clear_received_messages()]
