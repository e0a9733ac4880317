"""The base class of reward signals."""

from __future__ import annotations

import abc
from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import ArrayLike

from unitylab.data.errors import UsageError
from unitylab.data.samplers import is_finite_number
from unitylab.data.specs import BehaviorSpec
from unitylab.data.summary import Summarised, Summary
from unitylab.data.transitions import Transitions


class RewardSignal(Summarised, abc.ABC):
    """A source of reward. Write `reward`; the model gives it a value head and a place in the charts.

    Its rewards are multiplied by `strength` and discounted by `gamma`. Both can change between cells.
    """

    strength = 1.0
    gamma = 0.99
    episodic = True  # whether a finished episode ends its rewards; if not, dying costs the agent none of them
    name = ""  # in charts; by default the class's, in lower case

    def __init__(self, *, strength: float = 1.0, gamma: float = 0.99) -> None:
        self.strength, self.gamma = strength, gamma
        check_weights(self)

    def setup(self, spec: BehaviorSpec, seed: int, device: torch.device) -> None:
        """Optional: build networks or tables. Called once for each model that takes the signal on."""

    @abc.abstractmethod
    def reward(self, batch: Transitions) -> ArrayLike:
        """One reward for each row of `batch`, before `strength`."""

    def update(self, batch: Transitions) -> Mapping[str, float] | None:
        """Optional: learn from one of the policy's minibatches. Figures returned go into the history."""
        return None

    def state_dict(self) -> dict[str, Any]:
        """Optional: what to keep in a save, as numbers, text, arrays and tensors in lists and dicts."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Optional: take back what `state_dict` gave. Called after `setup`."""

    def _arguments(self) -> dict[str, Any] | None:
        """What makes a built-in signal again, or None if that takes the user's code."""
        return {}

    def summary(self) -> Summary:
        return Summary(type(self).__name__, {"strength": f"{self.strength:g}", "gamma": f"{self.gamma:g}"})

    def __str__(self) -> str:
        summary = self.summary()
        return f"{summary.title}({', '.join(f'{name} {fact}' for name, fact in summary.facts.items())})"


def check_weights(signal: RewardSignal) -> None:
    kind = type(signal).__name__
    if not is_finite_number(signal.strength):
        raise UsageError(f"The strength of {kind} must be a finite number, not {signal.strength!r}.")
    if not (is_finite_number(signal.gamma) and 0 <= signal.gamma <= 1):
        raise UsageError(f"The gamma of {kind} must lie between 0 and 1, not {signal.gamma!r}.")
