"""The one act-and-step: every behaviour's deciding agents get actions from its policy."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from unitylab.data.errors import UsageError
from unitylab.data.names import behavior_key
from unitylab.data.protocols import Policy, PolicyLike
from unitylab.data.steps import Steps
from unitylab.envs.environment import Environment, stepper_of
from unitylab.envs.jobs import Job
from unitylab.envs.policies import check_policy, make_policy

Others = PolicyLike | Mapping[str, PolicyLike] | None


class Driver:
    """`policies` play their own behaviours, by key. `others` plays all the rest, even any that appear later.

    It is one policy for them all or a dict by name. None lets them idle.
    """

    def __init__(
        self,
        env: Environment,
        policies: Mapping[str, Policy],
        others: Others = None,
        *,
        seed: int = 0,
        deterministic: bool = False,
    ) -> None:
        self.env, self.stepper, self.policies = env, stepper_of(env), dict(policies)
        self._seed, self._deterministic = seed, deterministic
        rest = [key for key in self.stepper.specs if key not in policies]
        if isinstance(others, Mapping):
            others = _by_key(others, rest, self.policies)
        elif others is not None:
            check_policy(others)  # even if there is nobody for it to play yet
        self._others = others
        for key in rest:  # now, so that a bad policy fails before anything has moved
            self.policy_for(key)

    def stepping(self) -> Job[Steps]:
        """One step of the environment."""
        steps = yield from self.stepper.waiting_for_turn()
        actions = {
            key: self.policy_for(key)(part.decisions) for key, part in steps.items() if len(part.decisions)
        }
        return (yield from self.stepper.stepping(actions))

    def policy_for(self, key: str) -> Policy:
        """Made once for each behaviour, so that it keeps its memory from step to step."""
        if key not in self.policies:
            chosen = self.named_in_others(key)
            if chosen is None:
                raise UsageError(f"others= has no policy for {key}. Add one, even if it is 'idle'.")
            # A seed for each, or random opponents would mirror each other.
            place = list(self.stepper.specs).index(key)
            seed = int(np.random.default_rng([self._seed, 1 + place]).integers(2**31))
            self.policies[key] = make_policy(self.env, key, chosen, seed, self._deterministic)
        return self.policies[key]

    def named_in_others(self, key: str) -> PolicyLike | None:
        """What `others` has for a behaviour, as it was given."""
        if isinstance(self._others, Mapping):
            return self._others.get(key)
        return "idle" if self._others is None else self._others


def _by_key(
    others: Mapping[str, PolicyLike], rest: list[str], ours: Collection[str]
) -> dict[str, PolicyLike]:
    """A bare name means the other team, if ours has that name too."""
    found: dict[str, PolicyLike] = {}
    for name, policy in others.items():
        if name in ours or not rest:
            raise UsageError(
                f"others= names {name!r}, but the other behaviours are: {', '.join(rest) or 'none'}. "
                "Leave that name out."
            )
        if (key := behavior_key(rest, name)) in found:
            raise UsageError(f"others= names {key} twice. Give it one policy.")
        found[key] = policy
    return found
