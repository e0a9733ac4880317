"""A list of arrays, one for each sensor, that also answers to the sensors' names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, overload

from unitylab.data.columns import Array
from unitylab.data.errors import UnknownNameError, unknown_name
from unitylab.data.specs import ObservationSpec
from unitylab.data.text import listed


def _losing_names(method: Any) -> Any:
    """For list methods that move the arrays, after which a name would lead to the wrong one."""

    def moving(self: Observations, *args: Any, **options: Any) -> Any:
        result = method(self, *args, **options)
        self.specs = ()
        return result

    return moving


class Observations(list[Array]):
    """`obs[0]` or `obs["Camera"]`. A name is looked up only when it is used, so steps pay nothing for it."""

    __slots__ = ("specs",)  # several are made in each step

    def __init__(self, arrays: Iterable[Array] = (), specs: Sequence[ObservationSpec] = ()) -> None:
        self.extend(arrays)
        self.specs = specs

    def like(self, arrays: Iterable[Array]) -> Observations:
        """Other rows of the same sensors."""
        return Observations(arrays, self.specs)

    def __reduce__(self) -> tuple[Any, ...]:
        return Observations, (list(self), self.specs)

    def copy(self) -> Observations:
        return self.like(self)

    @overload
    def __getitem__(self, key: SupportsIndex | str) -> Array: ...
    @overload
    def __getitem__(self, key: slice) -> Observations: ...
    def __getitem__(self, key: SupportsIndex | str | slice) -> Array | Observations:
        if isinstance(key, int):
            return list.__getitem__(self, key)
        if isinstance(key, slice):
            specs = self.specs[key] if len(self.specs) == len(self) else ()
            return Observations(super().__getitem__(key), specs)
        return super().__getitem__(self._position(key) if isinstance(key, str) else key)

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(self._position(key) if isinstance(key, str) else key, value)
        if isinstance(key, slice):
            self.specs = ()

    def __contains__(self, item: object) -> bool:
        if isinstance(item, str):
            return any(sensor.name == item for sensor in self.specs if sensor.name)
        return super().__contains__(item)

    insert, pop, remove, clear, reverse, sort, __delitem__ = map(
        _losing_names,
        (list.insert, list.pop, list.remove, list.clear, list.reverse, list.sort, list.__delitem__),
    )

    def _position(self, name: str) -> int:
        names = {index: sensor.name for index, sensor in enumerate(self.specs) if sensor.name}
        found = [index for index in names if names[index] == name]
        if len(found) == 1:
            return found[0]
        if found:
            raise UnknownNameError(
                f"The name {name!r} is ambiguous: it is at {listed('position', found)}. "
                f"Use a position, as in obs[{found[0]}], or give each sensor a name of its own."
            )
        if not names:
            raise UnknownNameError(
                f"Unknown sensor {name!r}: these observations have no names. Use a position, as in obs[0]."
            )
        raise unknown_name("sensor", name, dict.fromkeys(names.values()))


def specs_of(sensors: object) -> Sequence[ObservationSpec]:
    """Nothing for a plain list."""
    return sensors.specs if isinstance(sensors, Observations) else ()
