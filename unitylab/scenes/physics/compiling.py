"""Turns a scene's plain loops into machine code, with numba."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from unitylab._display import in_notebook

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(what: str, signature: str) -> Callable[[Function], Function]:
    """Compile a function as its module is imported, or load it from numba's cache on disk.

    Compiling takes seconds, so it is announced as "Compiling `what`…". Loading is quick and silent.
    numba notices edits to the function's own file only, so keep its parts and constants in that file.
    """

    def compile_now(function: Function) -> Function:
        with event.install_listener("numba:compile", _Announcer(what)):
            return cast(Function, numba.njit(signature, cache=True)(function))

    return compile_now


def part(function: Function) -> Function:
    """Let compiled functions call this one."""
    return cast(Function, numba.njit(function))


class _Announcer(event.Listener):
    def __init__(self, what: str) -> None:
        self._what, self._announced = what, False

    def on_start(self, event: event.Event) -> None:
        if not self._announced:
            self._announced = True
            # A notebook paints stderr like an error; a script's stdout may be another program's input.
            stream = sys.stdout if in_notebook() else sys.stderr
            print(f"Compiling {self._what}. This takes a few seconds, once.", file=stream, flush=True)

    def on_end(self, event: event.Event) -> None:
        pass
