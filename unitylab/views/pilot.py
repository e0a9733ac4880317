"""Steps an environment by hand, for the inspector."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping

import numpy as np

from unitylab.data.errors import UsageError
from unitylab.data.names import behavior_key
from unitylab.data.protocols import Policy, PolicyLike
from unitylab.data.transitions import Moves
from unitylab.envs.environment import Environment, stepper_of
from unitylab.envs.policies import behavior_for, make_policy

_STEPS_REMEMBERED = 50  # enough for an agent that seldom decides


class Pilot:
    """A named policy drives every behaviour. A model or a dict drives its own, and the others idle."""

    def __init__(self, env: Environment, policy: PolicyLike | Mapping[str, PolicyLike]) -> None:
        self.env, self.stepper = env, stepper_of(env)
        self.stepper.require_open()
        self._default = policy if isinstance(policy, str) else "idle"
        self._chosen = _by_behavior(env, policy)
        self._policies: dict[str, Policy] = {}
        self._recent: deque[dict[str, Moves]] = deque(maxlen=_STEPS_REMEMBERED)
        self._moves_seen = -1
        for key in env.behaviors:
            self._policy(key)  # so that a bad policy fails in the cell, before any click

    def policy_name(self, key: str) -> str:
        policy = self._chosen.get(key, self._default)
        return policy if isinstance(policy, str) else getattr(policy, "__name__", type(policy).__name__)

    def step(self) -> None:
        self.stepper.take_over("the inspector took a step")
        steps = self.env.steps
        self._catch_up()
        self.env.step(
            {key: self._policy(key)(part.decisions) for key, part in steps.items() if len(part.decisions)}
        )
        self._remember()

    def last_move(self, key: str, agent_id: int) -> tuple[Moves, int, int] | None:
        """The batch and row of an agent's latest completed move, and how many steps ago that was."""
        self._catch_up()
        for age, by_behavior in enumerate(reversed(self._recent)):
            if key in by_behavior and len(rows := np.flatnonzero(by_behavior[key].agent_id == agent_id)):
                return by_behavior[key], int(rows[-1]), age
        return None

    def _policy(self, key: str) -> Policy:
        if key not in self._policies:
            # A seed of its own: looking at an environment should not use up its random numbers.
            policy, seed = self._chosen.get(key, self._default), len(self._policies)
            self._policies[key] = make_policy(self.env, key, policy, seed, deterministic=False)
        return self._policies[key]

    def _catch_up(self) -> None:
        """Once something else has stepped or reset the environment, only its latest step is known."""
        if self._moves_seen != self.stepper.moves:
            self._recent.clear()
            self._remember()

    def _remember(self) -> None:
        steps = self.stepper.steps
        self._recent.append(
            {key: part.transitions.moves() for key, part in steps.items() if part.transitions}
        )
        self._moves_seen = -1 if self.stepper.awaiting else self.stepper.moves


def _by_behavior(env: Environment, policy: PolicyLike | Mapping[str, PolicyLike]) -> dict[str, PolicyLike]:
    if isinstance(policy, str):
        return {}
    if isinstance(policy, Mapping):
        return {behavior_key(env.behaviors, name): one for name, one in policy.items()}
    if len(env.behaviors) > 1 and getattr(policy, "behavior", None) not in list(env.behaviors):
        raise UsageError(
            f"Pass a dict of policies by behaviour, since there are several: {list(env.behaviors)}."
        )
    return {behavior_for(env, None, policy): policy}
