"""Looking things up by behaviour name."""

from __future__ import annotations

from collections.abc import Collection, ItemsView, Iterator, Mapping
from typing import TypeVar

from unitylab.data.errors import UnknownNameError, UsageError, unknown_name

T = TypeVar("T")


def bare_name(key: str) -> str:
    """The key without its team: "Ball" for "Ball?team=0"."""
    return key.partition("?")[0]


def behavior_key(keys: Collection[str], name: str | None) -> str:
    """The key that `name` means: itself, the one key with that bare name, or for None the only key."""
    if name is None:
        if not keys:
            raise UsageError("No behaviour has appeared yet. Call env.reset() first.")
        if len(keys) != 1:
            raise UsageError(
                f"There are {len(keys)} behaviours, so name the one you mean: {', '.join(keys)}."
            )
        return next(iter(keys))
    if name in iter(keys):  # not `in keys`: a ByBehavior would say yes to a bare name
        return name
    teams = [key for key in keys if bare_name(key) == name]
    if len(teams) > 1:
        raise UnknownNameError(f"{name!r} is ambiguous. Name the team too: {', '.join(teams)}.")
    if not teams:
        bare = dict.fromkeys(map(bare_name, keys))
        raise unknown_name("behaviour", name, keys if "?" in str(name) else bare)
    return teams[0]


class ByBehavior(Mapping[str, T]):
    """Keys are as Unity sends them ("Ball?team=0"). A bare name ("Ball") works when it is unambiguous."""

    def __init__(self, entries: dict[str, T]) -> None:
        self._entries = entries

    def __getitem__(self, name: str) -> T:
        return self._entries[name if name in self._entries else behavior_key(self._entries, name)]

    def items(self) -> ItemsView[str, T]:
        return self._entries.items()  # Mapping's own looks up each key again

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return repr(self._entries)
