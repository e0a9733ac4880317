"""One flaw in one game."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

import unitylab as ul


@dataclass(frozen=True)
class Case:
    """Both scenes have the same world, sensors, actions and scripted expert. Only their rewards differ."""

    name: str
    story: str  # what the author meant, and what a learner does instead
    flawed: type[ul.Scene]
    sound: type[ul.Scene]
    intended: Callable[[ul.Episode], bool]  # from observations, actions and the ending; never from the reward


def cases_in(package: str) -> list[Case]:
    """The `CASES` of each game in a package."""
    games = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return [case for game in games for case in importlib.import_module(f"{package}.{game.name}").CASES]
