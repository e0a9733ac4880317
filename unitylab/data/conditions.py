"""The reward and the environment parameters that a model plays under."""

from __future__ import annotations

from dataclasses import dataclass, field

from unitylab.data.samplers import Config
from unitylab.data.shaping import Shaping


@dataclass(frozen=True)
class Conditions:
    """`shaping` is what `env.set_reward` takes, and `parameters` what `env.reset` takes."""

    shaping: Shaping = field(default_factory=Shaping)
    parameters: Config = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.shaping or self.parameters)

    def __str__(self) -> str:
        reward = [f"the reward ({self.shaping})"] * bool(self.shaping)
        return ", ".join([*reward, *(f"{name} = {value}" for name, value in self.parameters.items())])
