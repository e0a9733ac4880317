"""Random numbers for policies, apart for each behaviour."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np

from unitylab.data.protocols import Policy
from unitylab.data.steps import DecisionSteps


class Purpose(IntEnum):
    TRAINING = 1
    PLAYING = 2


def random_stream(seed: int, purpose: Purpose, behavior: str) -> np.random.Generator:
    """Most people leave every seed at 0. Opponents that drew the same numbers would mirror each other."""
    return np.random.default_rng([seed, purpose, *behavior.encode(errors="replace")])


class PerBehavior:
    """A policy with its own random numbers and memory for each behaviour that it is asked to play."""

    def __init__(self, make: Callable[[np.random.Generator], Policy], seed: int) -> None:
        self._make, self._seed = make, seed
        self._policies: dict[str, Policy] = {}

    def __call__(self, decisions: DecisionSteps) -> Any:
        return self.of(decisions)(decisions)

    def of(self, decisions: DecisionSteps) -> Any:
        """The policy for these agents' behaviour."""
        behavior = decisions.behavior
        if behavior not in self._policies:
            self._policies[behavior] = self._make(random_stream(self._seed, Purpose.PLAYING, behavior))
        return self._policies[behavior]
