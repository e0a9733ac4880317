from collections.abc import Sequence

from unitylab.wire import side_channels

__all__ = ["OutgoingMessage"]


class OutgoingMessage(side_channels.OutgoingMessage):
    """`ul.OutgoingMessage`, with the keywords that ML-Agents gives the values."""

    def write_bool(self, b: bool) -> None:
        super().write_bool(b)

    def write_int32(self, i: int) -> None:
        super().write_int32(i)

    def write_float32(self, f: float) -> None:
        super().write_float32(f)

    def write_float32_list(self, float_list: Sequence[float]) -> None:
        super().write_float32_list(float_list)

    def write_string(self, s: str) -> None:
        super().write_string(s)
