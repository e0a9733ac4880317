from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from unitylab.compat.side_channel._one_way import OneWayChannel, send, side_channel_errors
from unitylab.wire import channels

__all__ = ["EngineConfig", "EngineConfigurationChannel"]


class EngineConfig(NamedTuple):
    """None leaves a setting as it is."""

    width: int | None
    height: int | None
    quality_level: int | None
    time_scale: float | None
    target_frame_rate: int | None
    capture_frame_rate: int | None

    @staticmethod
    def default_config() -> EngineConfig:
        return EngineConfig(80, 80, 1, 20.0, -1, 60)


class EngineConfigurationChannel(OneWayChannel):
    """The player's window, picture quality and pace."""

    class ConfigurationType(IntEnum):
        """A message's first number."""

        SCREEN_RESOLUTION = 0
        QUALITY_LEVEL = 1
        TIME_SCALE = 2
        TARGET_FRAME_RATE = 3
        CAPTURE_FRAME_RATE = 4

    def __init__(self) -> None:
        super().__init__(channels.ENGINE)
        self.time_scale: float | None = None  # the last one set, for a scene to read

    def set_configuration_parameters(
        self,
        width: int | None = None,
        height: int | None = None,
        quality_level: int | None = None,
        time_scale: float | None = None,
        target_frame_rate: int | None = None,
        capture_frame_rate: int | None = None,
    ) -> None:
        """Send the settings that are given. `width` and `height` go together."""
        config = EngineConfig(width, height, quality_level, time_scale, target_frame_rate, capture_frame_rate)
        given = {name: value for name, value in config._asdict().items() if value is not None}
        with side_channel_errors():
            for body in list(channels.engine_messages(given)):  # all of them or none
                send(self, body)
        self.time_scale = given.get("time_scale", self.time_scale)

    def set_configuration(self, config: EngineConfig) -> None:
        self.set_configuration_parameters(*config)
