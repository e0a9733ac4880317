"""What a model makes of a run of observations, as plain data for the views."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from unitylab.data.columns import Array
from unitylab.data.frames import Frames
from unitylab.data.transitions import Transitions


@dataclass
class Opinions:
    """A row for each observation. `rewards` alone has a row for each transition between them."""

    likeliest: Array  # (rows, continuous), on the environment's scale
    low: Array  # one standard deviation below that
    high: Array  # and one above
    probabilities: list[Array]  # (rows, options) for each branch
    values: dict[str, Array] = field(default_factory=dict)  # by reward signal
    rewards: dict[str, Array] = field(default_factory=dict)  # by reward signal, after its strength


@runtime_checkable
class Opinionated(Protocol):
    steps: int

    def _opinions(self, frames: Frames, between: Transitions | None) -> Opinions:
        """Of one agent's consecutive frames. A memory starts blank at the first."""
