"""A change to the reward, the same whether it is applied live, for one model, or to a recording."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from unitylab.data.columns import Array, take
from unitylab.data.errors import RewardError, UsageError, unknown_name, warn
from unitylab.data.samplers import is_finite_number
from unitylab.data.text import printable
from unitylab.data.transitions import Transitions

RewardFunction = Callable[[Transitions], Any]  # returns one reward for each row, or a dict of such terms
Terms = dict[str, Array]
GROUP = "group"  # the term for what an agent is paid as a member of a group
OFF = "off/"  # before a name in `original_terms`: that term's weight is 0 until somebody gives it another


@dataclass(frozen=True)
class Shaping:
    """`weights` multiply the terms first. `fn` then sees the weighted reward, and its result replaces it."""

    fn: RewardFunction | None = None
    weights: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.fn is not None and not callable(self.fn):
            raise UsageError(
                f"Give a function of transitions, or weights such as goal=2, not {self.fn!r:.80}."
            )
        if not isinstance(self.weights, Mapping):
            raise UsageError(f"weights must be a dict such as {{'goal': 2}}, not {self.weights!r:.80}.")
        for name, weight in self.weights.items():
            if not is_finite_number(weight):
                raise UsageError(f"The weight of {name!r} must be a finite number, not {weight!r:.80}.")

    def __bool__(self) -> bool:
        return self.fn is not None or bool(self.weights)

    def __deepcopy__(self, memo: object) -> Shaping:
        return self  # a reward function may hold anything, even a live environment

    @property
    def function_name(self) -> str:
        return str(getattr(self.fn, "__name__", "a function"))

    def __str__(self) -> str:
        named = [self.function_name] * (self.fn is not None)
        return (
            ", ".join([*named, *(f"{name} × {weight:g}" for name, weight in self.weights.items())])
            or "original"
        )

    def require_terms(self, known: Collection[str], may_come_later: bool = False) -> None:
        for name in (name for name in self.weights if name not in known):
            if not may_come_later:
                raise unknown_name("reward term", name, known)
            warn(
                f"The game has not paid a term {name!r} yet. Its weight applies once it does; until then, "
                f"check the spelling. So far there are: {printable(', '.join(known)) or 'none'}."
            )

    def apply(self, batch: Transitions) -> tuple[Array, Terms]:
        """The new reward and its terms, from `batch.reward` and `batch.terms`."""
        reward, terms = batch.reward, batch.terms
        if self.weights:
            off = {name: batch.original_terms.get(OFF + name) for name in self.weights if name not in terms}
            terms = terms | {name: values for name, values in off.items() if values is not None}
            with np.errstate(over="ignore"):
                terms = {
                    name: values * np.float32(self.weights.get(name, 1)) for name, values in terms.items()
                }
            reward = _total(terms, len(batch))
        if self.fn is not None:
            # A copy, so that `t.reward += 1` cannot reach the record of the original.
            terms = self._call(
                self.fn, take(replace(batch, reward=reward, terms=terms), np.arange(len(batch)))
            )
            reward = _total(terms, len(batch))
        if not np.isfinite(reward).all():
            row = int(np.isfinite(reward).argmin())
            raise RewardError(
                f"The reward ({self}) is NaN or infinite for agent {batch.agent_id[row]} at step "
                f"{batch.step[row]} of its episode. Look for a division by zero or a logarithm."
            )
        return reward, terms

    def repay(self, batch: Transitions) -> tuple[Array, Terms]:
        """As `apply`, but from the environment's own reward, whatever was paid at the time."""
        paid = {name: values for name, values in batch.original_terms.items() if not name.startswith(OFF)}
        try:
            return self.apply(replace(batch, reward=batch.original_reward, terms=paid))
        except RewardError as error:
            remedy = "It was given earlier steps to pay anew, so it must work from each row alone."
            raise RewardError(f"{error} {remedy}") from error.__cause__

    def _call(self, fn: RewardFunction, batch: Transitions) -> Terms:
        try:
            given = fn(batch)
            named = given if isinstance(given, Mapping) else {"custom": given}
            terms = {str(name): np.array(values, np.float32) for name, values in named.items()}
        except Exception as error:
            raise RewardError(f"The reward function ({self}) failed with {error!r:.200}.") from error
        for name, values in terms.items():
            is_constant_term = values.ndim == 0 and named is given
            if given is None or (values.shape != (len(batch),) and not is_constant_term):
                found = (
                    "None" if given is None else f"shape {values.shape}" + f" for {name!r}" * (named is given)
                )
                raise RewardError(
                    f"The reward function ({self}) returned {found}. It must return one reward for each "
                    f"transition, here shape ({len(batch)},), or a dict of those."
                )
        return {name: np.full(len(batch), values) for name, values in terms.items()}


def _total(terms: Terms, rows: int) -> Array:
    return sum(terms.values(), np.zeros(rows, np.float32))


def with_group(reward: Array, terms: Terms, group_reward: Array) -> tuple[Array, Terms]:
    """An agent's own reward and its terms, with its group's reward added."""
    return reward + group_reward, {**terms, GROUP: terms.get(GROUP, 0) + group_reward}


def sensed_terms(names: Mapping[int, str], sensors: list[Array], reward: Array) -> Terms:
    """The terms that a game reports through its reward sensors, and what is left over as "other"."""
    terms: Terms = {}
    for index, name in names.items():
        terms[name] = terms.get(name, 0) + sensors[index].reshape(len(reward))
    leftover = reward - _total(terms, len(reward))
    rounding = 1e-6 * _total({name: np.abs(values) for name, values in terms.items()}, len(reward))
    return {**terms, "other": terms.get("other", 0) + np.where(np.abs(leftover) > rounding, leftover, 0)}
