"""Environments by name. Those of `default_registry` are the built-in scenes."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from unitylab.compat._driver import BaseEnvAdapter, unsigned, upstream_errors
from unitylab.compat.base_env import BaseEnv
from unitylab.compat.environment import UnityEnvironment
from unitylab.compat.registry.base_registry_entry import BaseRegistryEntry
from unitylab.compat.side_channel.engine_configuration_channel import EngineConfigurationChannel
from unitylab.compat.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from unitylab.data.errors import unknown_name, warn
from unitylab.envs.checks import legal_actions
from unitylab.envs.environment import stepper_of
from unitylab.scenes.registry import SCENES, scene_named
from unitylab.scenes.worlds import environment_for
from unitylab.unity.options import PlayerOptions

__all__ = ["UnityEnvRegistry", "default_registry"]


class _SceneAdapter(BaseEnvAdapter):
    """A scene in this process. It follows its side channels as `unitylab player` does."""

    def __init__(self, name: str, agents: int | None, options: PlayerOptions) -> None:
        self._scene = environment_for(scene_named(name), agents, options.seed)
        super().__init__(self._scene, before_exchange=self._read_channels)
        self._channels = options.side_channels
        self._warn = note = functools.cache(warn)
        stepper_of(self._scene).check_actions = lambda behavior, spec, decisions, given: legal_actions(
            spec, decisions, given, note
        )
        if options.areas > 1:
            warn("A scene ignores num_areas. For more agents, use make(agents=N).")

    def _read_channels(self) -> None:
        for channel in self._channels:
            if not channel.message_queue:
                continue
            channel.message_queue.clear()
            if isinstance(channel, EnvironmentParametersChannel):
                self._set_parameters(channel)
            elif isinstance(channel, EngineConfigurationChannel):
                if channel.time_scale is not None:
                    self._scene.train_mode = channel.time_scale > 1
            else:
                self._warn(
                    f"{self._scene.name} has no side channel like {channel!r}, so its messages are dropped."
                )

    def _set_parameters(self, channel: EnvironmentParametersChannel) -> None:
        changes, channel.changes = channel.changes, {}
        known = self._scene.parameters
        for name in changes.keys() - known.keys():  # Unity too goes on when nobody reads a parameter
            self._warn(f"{unknown_name(f'parameter of {self._scene.name}', name, known)} It is ignored.")
        self._scene.on_parameters({name: value for name, value in changes.items() if name in known})


class _SceneEntry(BaseRegistryEntry):
    def __init__(self, identifier: str) -> None:
        # ML-Agents' expected rewards are for Unity's physics, so none is claimed here.
        super().__init__(identifier, None, None)

    @property
    def description(self) -> str:
        return inspect.getdoc(scene_named(self.identifier)) or ""

    def __repr__(self) -> str:
        return f"RegistryEntry({self.identifier})"

    def make(self, *, agents: int | None = None, **options: Any) -> BaseEnv:
        """Takes `UnityEnvironment`'s arguments. Those about the process and its port have no effect."""
        with upstream_errors():
            known = inspect.signature(UnityEnvironment).parameters
            for name in options.keys() - known.keys():
                raise unknown_name("argument", name, [*known, "agents"])
            checked = PlayerOptions(
                seed=unsigned(options.get("seed", 0)),
                side_channels=options.get("side_channels", ()),
                areas=options.get("num_areas", 1),
                notes=False,
            )
            return _SceneAdapter(self.identifier, agents, checked)


class UnityEnvRegistry(Mapping[str, Any]):
    """Name → an entry whose `make()` opens an environment."""

    def __init__(self) -> None:
        self._entries: dict[str, Any] = {}

    def register(self, new_entry: Any) -> None:
        """Add anything that has an `identifier` and a `make`."""
        self._entries[new_entry.identifier] = new_entry

    def clear(self) -> None:
        self._entries.clear()

    def __getitem__(self, identifier: str) -> Any:
        if identifier not in self._entries:
            raise unknown_name("environment", identifier, self._entries)
        return self._entries[identifier]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"UnityEnvRegistry({', '.join(self)})"


default_registry = UnityEnvRegistry()
for _name in SCENES:
    default_registry.register(_SceneEntry(_name))
