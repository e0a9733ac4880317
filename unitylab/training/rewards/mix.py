"""A model's list of reward signals."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Iterable, MutableSequence
from typing import Any

import numpy as np
import torch

from unitylab.data.columns import Array
from unitylab.data.episodes import Episodes
from unitylab.data.errors import TrainingError, UsageError, unknown_name
from unitylab.data.shaping import Shaping
from unitylab.data.specs import BehaviorSpec
from unitylab.data.transitions import Trajectories, Transitions
from unitylab.training.agreement import Demonstrations
from unitylab.training.minibatches import chunks
from unitylab.training.replay import Replay
from unitylab.training.rewards.extrinsic import Extrinsic
from unitylab.training.rewards.signal import RewardSignal, check_weights

_mixes: weakref.WeakValueDictionary[int, RewardMix] = weakref.WeakValueDictionary()


class RewardMix(MutableSequence[RewardSignal]):
    """A list that sets up each signal put into it. `rewards["gail"]` finds one by name."""

    def __init__(self, spec: BehaviorSpec, device: torch.device, rng: np.random.Generator) -> None:
        self._spec, self._device, self._rng = spec, device, rng
        self._signals: list[RewardSignal] = []
        self._known: list[weakref.ref[RewardSignal]] = []  # a signal that is put back keeps what it learned
        _mixes[id(self)] = self

    def replace(self, signals: Iterable[RewardSignal]) -> None:
        chosen = checked_signals(signals)
        for signal in chosen:
            if not self._knows(signal):
                self._adopt(signal)
        self._signals = chosen

    def check(self) -> None:
        if not self._signals:
            raise UsageError(
                "This model has no reward signal. Give it one: model.rewards = [ul.Extrinsic()]."
            )
        for signal in self._signals:
            check_weights(signal)

    @property
    def names(self) -> list[str]:
        """A second signal of one name is numbered: gail, gail2."""
        plain = [signal.name or type(signal).__name__.lower() for signal in self._signals]
        return [
            name + (str(plain[: i + 1].count(name)) if name in plain[:i] else "")
            for i, name in enumerate(plain)
        ]

    def shapings(self) -> list[Shaping]:
        """How this model alone reshapes the environment's reward: once for each `Extrinsic`."""
        return own_shapings(self._signals)

    @property
    def gammas(self) -> Array:
        return np.array([signal.gamma for signal in self._signals], np.float32)

    @property
    def episodic(self) -> Array:
        return np.array([signal.episodic for signal in self._signals])

    def earned(self, runs: Trajectories) -> Array:
        """(transitions, signals), with strengths applied."""
        return np.concatenate([self.rewards_for(runs.transitions(rows)) for rows in chunks(len(runs))])

    def rewards_for(self, batch: Transitions) -> Array:
        rewards = np.empty((len(batch), len(self._signals)), np.float32)
        for index, signal in enumerate(self._signals):
            given = signal.reward(batch)
            values = np.asarray(
                given.numpy(force=True) if isinstance(given, torch.Tensor) else given, np.float32
            )
            if values.shape != (len(batch),) or not np.isfinite(values).all():
                found = f"shape {values.shape}" if values.shape != (len(batch),) else "NaN or infinity"
                raise TrainingError(
                    f"{type(signal).__name__}.reward() returned {found}. It must return {len(batch)} finite "
                    "numbers, one per transition. The weights have not been touched."
                )
            rewards[:, index] = signal.strength * values
        return rewards

    def update(self, runs: Trajectories | Replay, rows: Array) -> dict[str, float]:
        """Let each signal that learns take a step on these rows."""
        figures: dict[str, float] = {}
        if any(type(signal).update is not RewardSignal.update for signal in self._signals):
            batch = runs.transitions(rows)
            for name, signal in zip(self.names, self._signals, strict=True):
                figures |= {
                    f"{name}/{key}": float(value) for key, value in (signal.update(batch) or {}).items()
                }
        return figures

    def state(self) -> list[dict[str, Any]]:
        return [
            {
                "kind": type(signal).__name__,
                "arguments": signal._arguments() if type(signal).__module__.startswith("unitylab.") else None,
                "weights": {"strength": signal.strength, "gamma": signal.gamma, "name": signal.name},
                "term_weights": dict(signal.shaping.weights) if isinstance(signal, Extrinsic) else {},
                "state": signal.state_dict(),
            }
            for signal in self._signals
        ]

    def restore(self, state: list[dict[str, Any]]) -> None:
        """Signals beyond the saved ones stay as they are."""
        for signal, saved in zip(self._signals, state, strict=False):
            signal.strength, signal.gamma, signal.name = (
                saved["weights"][key] for key in ("strength", "gamma", "name")
            )
            signal.load_state_dict(saved["state"])

    def __deepcopy__(self, memo: dict[int, Any]) -> RewardMix:
        twin = RewardMix(self._spec, self._device, copy.deepcopy(self._rng, memo))
        memo[id(self)] = twin
        twin._signals = [copy_signal(signal, memo) for signal in self._signals]
        twin._known = [weakref.ref(signal) for signal in twin._signals]
        return twin

    def __getitem__(self, index: Any) -> Any:
        return self._signals[self._position(index)]

    def __setitem__(self, index: Any, signal: Any) -> None:
        signals = list(self._signals)
        signals[self._position(index)] = signal
        self.replace(signals)

    def __delitem__(self, index: Any) -> None:
        del self._signals[self._position(index)]

    def insert(self, index: int, signal: RewardSignal) -> None:
        self.replace([*self._signals[:index], signal, *self._signals[index:]])

    def __add__(self, signals: Iterable[RewardSignal]) -> list[RewardSignal]:
        return [*self._signals, *signals]

    def __len__(self) -> int:
        return len(self._signals)

    def __repr__(self) -> str:
        return f"[{', '.join(map(str, self._signals))}]"

    def _position(self, index: Any) -> Any:
        if isinstance(index, str) and index not in self.names:
            raise unknown_name("reward signal", index, self.names)
        return self.names.index(index) if isinstance(index, str) else index

    def _knows(self, signal: RewardSignal) -> bool:
        return any(known() is signal for known in self._known)

    def _adopt(self, signal: RewardSignal) -> None:
        """Two models never share a signal: the newest gets the object, and the earlier one keeps a copy."""
        for other in list(_mixes.values()):
            if other._knows(signal):
                other._let_go(signal)
        signal.setup(self._spec, int(self._rng.integers(2**31)), self._device)
        self._known.append(weakref.ref(signal))

    def _let_go(self, signal: RewardSignal) -> None:
        twin = copy_signal(signal)
        self._signals = [twin if held is signal else held for held in self._signals]
        self._known = [weakref.ref(twin) if known() is signal else known for known in self._known]


def checked_signals(signals: Iterable[RewardSignal] | RewardSignal) -> list[RewardSignal]:
    chosen = list(signals) if isinstance(signals, Iterable) else [signals]
    for signal in chosen:
        if not isinstance(signal, RewardSignal):
            raise UsageError(
                f"rewards must be a list of signals, as in [ul.GAIL(demos)], not {signal!r:.60}."
            )
    return chosen


def own_shapings(signals: Iterable[RewardSignal]) -> list[Shaping]:
    return [signal.shaping for signal in signals if isinstance(signal, Extrinsic)]


def copy_signal(signal: RewardSignal, memo: dict[int, Any] | None = None) -> RewardSignal:
    """A signal that has learned the same so far. Recordings are shared, not copied."""
    shared = (
        value
        for value in vars(signal).values()
        if isinstance(value, Episodes | Trajectories | Demonstrations)
    )
    memo = {} if memo is None else memo
    memo |= {id(value): value for value in shared}
    return copy.deepcopy(signal, memo)
