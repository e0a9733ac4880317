"""When is a setting the same as before? When its values are equal. Its key names its folder.

A pickle cannot tell: it holds cell names, line numbers, random class ids and sets in the order of the day.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import hashlib
import sys
import types
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

import cloudpickle
import numpy as np

from unitylab.data.episodes import Episode, Episodes
from unitylab.data.errors import UsageError

KEY_LENGTH = 16
PLAIN = (type(None), type(...), bool, int, float, complex, str)
_OPTIONS = ("Settings", "RewardSignal", "Cloning", "Curriculum")  # their public attributes say all about them


def keys_of(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """A different key for each setting, which is the same in every process."""
    hasher = _SettingHasher()
    keys: dict[str, None] = {}
    for setting in settings:
        try:
            key = hasher.digest(dict(setting)).hex()[:KEY_LENGTH]
        except Exception as error:  # an object may refuse to be taken apart in any way it likes
            raise UsageError(
                f"The setting {', '.join(setting)} cannot be compared with others ({error!s:.100}). "
                "Pass a name or a number, and make the object inside the function."
            ) from error
        if key in keys:
            raise UsageError(
                f"The setting {setting!r:.200} occurs twice. For more runs of it, add seeds. "
                "If it holds different functions or classes, give them different names."
            )
        keys[key] = None
    return list(keys)


class Hasher:
    """Hashes a value through its parts, and each shared part only once."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[Any, bytes]] = {}  # holding an object keeps its id from being reused

    def parts(self, value: Any) -> tuple[str, Iterable[Any]]:
        """The kind of a value, and what it is made of."""
        raise NotImplementedError

    def digest(self, value: Any) -> bytes:
        if type(value) in PLAIN:
            return hashlib.sha256(ascii(value).encode()).digest()
        if type(value) in (bytes, bytearray):
            return hashlib.sha256(b"bytes " + value).digest()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"cycle"
            kind, parts = self.parts(value)
            total = hashlib.sha256(kind.encode())
            for part in parts:
                total.update(self.digest(part))
            self._seen[id(value)] = value, total.digest()
        return self._seen[id(value)][1]


class _SettingHasher(Hasher):
    def digest(self, value: Any) -> bytes:
        if isinstance(value, np.bool_ | np.integer | np.str_ | np.float16 | np.float32 | np.float64):
            value = value.item()
        if type(value) is float and value.is_integer():  # people write 5e4
            value = int(value)
        return super().digest(value)

    def parts(self, value: Any) -> tuple[str, Iterable[Any]]:
        if type(value) in (list, tuple):
            return "list", value
        if type(value) is dict:
            return "dict", sorted(self.digest(name) + self.digest(held) for name, held in value.items())
        if isinstance(value, set | frozenset):
            return "set", sorted(map(self.digest, value))
        if isinstance(value, PurePath):
            return "path", [value.as_posix()]
        if isinstance(value, np.ndarray) and type(value) is np.ndarray:
            content = value.tolist() if value.dtype.hasobject else value.tobytes()
            return "array", [str(value.dtype), value.shape, content]
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            return "tensor", [value.numpy(force=True)]  # its pickle holds an address
        if isinstance(value, types.ModuleType):
            return "module", [value.__name__]
        if isinstance(value, types.CodeType):
            return "code", [value.co_code, value.co_consts, value.co_names]
        if isinstance(value, types.FunctionType):
            return "function", [_name(value), *_made_with(value)]
        if isinstance(value, type):
            return "class", [_name(value), _members(value) if "<locals>" in value.__qualname__ else None]
        return "object", [type(value), _contents(value)]


def _name(value: Any) -> str:
    """Our own classes may move from one module to another between releases."""
    return f"{'unitylab' if _is_ours(value) else value.__module__}.{value.__qualname__}"


def _is_ours(kind: Any) -> bool:
    return str(kind.__module__).startswith("unitylab.")


def _made_with(function: types.FunctionType) -> Iterator[Any]:
    """What tells `scaled(1)` from `scaled(2)`, and one lambda from another."""
    if function.__name__ == "<lambda>":
        yield function.__code__
    if not _is_ours(function):
        yield from (function.__defaults__, function.__kwdefaults__)
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # not assigned yet
                yield cell.cell_contents


def _members(kind: type) -> dict[str, Any]:
    """Of a class that a function made, and may have made differently another time."""
    return {
        name: member
        for name, member in vars(kind).items()
        if not name.startswith("_") or name in ("__init__", "__call__")
    }


def _contents(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
        return value.py_func  # its pickle holds a random id
    if isinstance(value, Episodes):
        return list(value)
    if isinstance(value, Episode):
        return value.raw_obs, value.actions, value.rewards, value.terms, value.action_mask, value.outcome
    if _is_ours(type(value)) and _is_options(value):
        # Neither private notes nor an option that is unset, so that a later release may add both.
        return {name: held for name, held in vars(value).items() if held is not None and name[0] != "_"}
    parts = pickle_recipe(value)
    if len(parts) > 2 and type(parts[2]) is dict:  # having looked at a cached property changes nothing
        parts[2] = {
            name: held
            for name, held in parts[2].items()
            if not isinstance(getattr(type(value), str(name), None), functools.cached_property)
        }
    return parts


def _is_options(value: Any) -> bool:
    """Told by name, since importing these classes would load torch."""
    return any(kind.__name__ in _OPTIONS for kind in type(value).__mro__)


def pickle_recipe(value: Any) -> list[Any]:
    """How pickle would make the object again: a function, its arguments, and then the state."""
    reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):  # a name to import
        return [getattr(value, "__module__", None), recipe]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]
