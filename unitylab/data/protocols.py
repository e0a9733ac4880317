"""How packages without torch see models."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from unitylab.data.conditions import Conditions
from unitylab.data.episodes import Episodes
from unitylab.data.specs import BehaviorSpec
from unitylab.data.steps import DecisionSteps

# Returns an array or an ActionTuple, with one row per deciding agent.
Policy = Callable[[DecisionSteps], Any]


@runtime_checkable
class PolicySource(Protocol):
    """A model, or anything else that makes policies with their own memory and random numbers."""

    def as_policy(self, spec: BehaviorSpec, *, deterministic: bool, seed: int) -> Policy:
        """A fresh policy for a behaviour with this spec. Raises if the spec does not fit."""


PolicyLike = str | Policy | PolicySource


@runtime_checkable
class Conditioned(Protocol):
    """A model, which brings its own reward and parameters to its own environment."""

    def conditions_in(self, env: Any) -> Conditions: ...


@runtime_checkable
class Imitating(Protocol):
    """A signal like GAIL, whose reward may be always positive or always negative."""

    demos: Episodes
    sign: str | None
    strength: float
