from __future__ import annotations

from typing import Any

from unitylab.compat.base_env import BaseEnv

__all__ = ["BaseRegistryEntry"]


class BaseRegistryEntry:
    """A named way to open an environment. A subclass writes `make`."""

    def __init__(self, identifier: str, expected_reward: float | None, description: str | None) -> None:
        self._identifier, self._expected_reward, self._description = identifier, expected_reward, description

    @property
    def identifier(self) -> str:
        return self._identifier

    @property
    def expected_reward(self) -> float | None:
        """The return at which the task counts as solved."""
        return self._expected_reward

    @property
    def description(self) -> str | None:
        return self._description

    def make(self, **kwargs: Any) -> BaseEnv:
        raise NotImplementedError(f"Give {type(self).__name__} a make() that opens {self.identifier}.")
