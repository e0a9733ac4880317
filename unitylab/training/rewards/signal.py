"""The base class of reward signals."""

from __future__ import annotations

import abc
import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from numpy.typing import ArrayLike

from unitylab.data.episodes import Episodes
from unitylab.data.errors import UsageError
from unitylab.data.samplers import is_finite_number
from unitylab.data.specs import BehaviorSpec
from unitylab.data.summary import Summarised, Summary
from unitylab.data.transitions import Trajectories, Transitions


class RewardSignal(Summarised, abc.ABC):
    """A source of reward. Write `reward`; the model gives it a value head and a place in the charts.

    Its rewards are multiplied by `strength` and discounted by `gamma`. Both can change between cells.
    """

    strength = 1.0
    gamma = 0.99
    episodic = True  # whether a finished episode ends its rewards; if not, dying costs the agent none of them
    name = ""  # in charts; by default the class's, in lower case
    _seat: Seat | None = None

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

    def arguments(self) -> dict[str, Any] | None:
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


@dataclass(eq=False)
class Seat:
    """A signal's place in one model. `owner` stands for that model, without keeping it alive."""

    signal: RewardSignal
    owner: object


def seat_for(signal: RewardSignal, owner: object, setup: Callable[[RewardSignal], None]) -> Seat:
    """Two models never share a signal: the newest gets the object, and the earlier one keeps a copy."""
    seat = signal._seat
    if seat and seat.signal is signal:
        if seat.owner is owner:  # it is put back, and keeps what it learned
            return seat
        seat.signal = copy.deepcopy(signal, {id(seat): seat} | shared_recordings(signal))
    setup(signal)
    signal._seat = Seat(signal, owner)
    return signal._seat


def copy_of(signal: RewardSignal) -> RewardSignal:
    """One that belongs to no model, and knows all that `signal` has learned."""
    return copy.deepcopy(signal, {id(signal._seat): None} | shared_recordings(signal))


def shared_recordings(holder: object) -> dict[int, Any]:
    """A memo for `deepcopy`, with which these large attributes are not copied."""
    return {id(one): one for one in vars(holder).values() if isinstance(one, Episodes | Trajectories)}
