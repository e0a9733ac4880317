"""Packs a function or a setting for a worker. These pickles are never kept with the results."""

from __future__ import annotations

import contextlib
import io
import types
from typing import Any

import cloudpickle

from unitylab.data.errors import UsageError
from unitylab.envs.environment import Environment


class _LiveEnvironmentError(Exception):
    pass


class _Pickler(cloudpickle.Pickler):
    def __init__(self) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file)
        self.met: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        self.met.append(value)
        if isinstance(value, Environment):
            raise _LiveEnvironmentError(value.name)
        return super().reducer_override(value)


def pickled(value: Any) -> bytes:
    pickler = _Pickler()
    try:
        pickler.dump(value)
    except _LiveEnvironmentError as error:
        raise UsageError(
            f"The sweep uses {_culprit(value, pickler.met)}, which is or holds a live environment "
            f"({error}). Each run has its own process, so open the environment inside the function: "
            "env = ul.open(…, seed=seed). To start from a model, save it and call ul.load there."
        ) from None
    except Exception as error:  # an object may refuse to be pickled in any way it likes
        raise UsageError(
            f"The sweep uses {_culprit(value, pickler.met)}, which cannot be sent to another process "
            f"({error}). Make it inside the function."
        ) from error
    return pickler.file.getvalue()


def _culprit(value: Any, met: list[Any]) -> str:
    """The setting or variable at fault: of those that were met, the last that fails by itself too."""
    if isinstance(value, dict):
        suspects = list(value.items())
    else:
        order = {id(one): place for place, one in enumerate(met)}
        variables = [pair for one in met if isinstance(one, types.FunctionType) for pair in _variables(one)]
        # Pickle does not report lists and dicts, so a variable that is one counts as met last.
        suspects = sorted(variables, key=lambda pair: -order.get(id(pair[1]), len(met)))
    return next((f"`{name}`" for name, held in suspects if not _can_be_sent(held)), "something")


def _variables(function: types.FunctionType) -> list[tuple[str, Any]]:
    if function.__module__ != "__main__" and "<" not in function.__qualname__:
        return []  # it travels by name
    code, known = function.__code__, function.__globals__
    variables = [(name, known[name]) for name in code.co_names if name in known]
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            variables.append((name, cell.cell_contents))
    return variables


def _can_be_sent(value: Any) -> bool:
    try:
        _Pickler().dump(value)
    except Exception:
        return False
    return True
