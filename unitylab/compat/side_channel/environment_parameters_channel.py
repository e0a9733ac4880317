from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum

from unitylab.compat.side_channel._one_way import OneWayChannel, send, side_channel_errors
from unitylab.data.samplers import Gaussian, MultiRange, Sampler, Uniform
from unitylab.wire import channels

__all__ = ["EnvironmentParametersChannel"]


class EnvironmentParametersChannel(OneWayChannel):
    """Numbers that the game reads by name, either constant or drawn afresh at each reading."""

    class EnvironmentDataTypes(IntEnum):
        """The number that follows the name in a message."""

        FLOAT = 0
        SAMPLER = 1

    class SamplerTypes(IntEnum):
        """The number that follows a sampler's seed."""

        UNIFORM = 0
        GAUSSIAN = 1
        MULTIRANGEUNIFORM = 2

    def __init__(self) -> None:
        super().__init__(channels.PARAMETERS)
        self.changes: dict[str, float | Sampler] = {}  # the same as the messages, for a scene to take

    def set_float_parameter(self, key: str, value: float) -> None:
        with side_channel_errors():
            self._set(key, value, 0)

    def set_uniform_sampler_parameters(self, key: str, min_value: float, max_value: float, seed: int) -> None:
        with side_channel_errors():
            self._set(key, Uniform(min_value, max_value), seed)

    def set_gaussian_sampler_parameters(self, key: str, mean: float, st_dev: float, seed: int) -> None:
        with side_channel_errors():
            self._set(key, Gaussian(mean, st_dev), seed)

    def set_multirangeuniform_sampler_parameters(
        self, key: str, intervals: Sequence[tuple[float, float]], seed: int
    ) -> None:
        with side_channel_errors():
            self._set(key, MultiRange(intervals), seed)

    def _set(self, key: str, value: float | Sampler, seed: int) -> None:
        send(self, channels.parameter_message(key, value, seed))
        self.changes[key] = value if isinstance(value, Sampler) else float(value)
