"""Steps an environment for the inspector, and remembers what happened."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.errors import UsageError
from unitylab.data.names import behavior_key
from unitylab.data.opinions import Opinionated
from unitylab.data.protocols import Policy, PolicyLike
from unitylab.data.steps import DecisionSteps, Steps
from unitylab.envs.checks import checked_actions
from unitylab.envs.environment import Environment, stepper_of
from unitylab.envs.jobs import Job
from unitylab.envs.policies import behavior_for, make_policy
from unitylab.views.inspector.recorder import AgentKey, Recorder

GIVEN = "given"  # the choice that stands for the policy passed to `ul.inspect`


class Controller:
    """A named policy drives every behaviour. A model or a dict drives its own, and the others idle."""

    def __init__(self, env: Environment, policy: PolicyLike | Mapping[str, PolicyLike]) -> None:
        self.env, self.stepper, self.recorder = env, stepper_of(env), Recorder()
        self.stepper.require_open()
        self._given = _by_behavior(env, policy)
        self.by_hand: tuple[AgentKey, ActionTuple] | None = None  # overrides the policy for one agent
        self._moves_seen = -1
        self.choose(policy if isinstance(policy, str) else GIVEN)

    def choices(self) -> dict[str, str]:
        """The policies on offer, with their names for people."""
        names = ["random", "idle"] + ["expert"] * all(self.env.expert(key) for key in self.env.behaviors)
        given = ", ".join(dict.fromkeys(_name_of(policy) for policy in self._given.values()))
        return {**({GIVEN: given} if given else {}), **{name: name for name in names}}

    def choose(self, choice: str) -> None:
        # All are made now, so that a bad policy fails here and not at the next step.
        self._policies = {key: self._make(key, choice) for key in self.env.behaviors}
        self.choice = choice

    def model(self, behavior: str) -> Opinionated | None:
        """The given model, whose opinion is shown whoever drives."""
        given = self._given.get(behavior)
        return given if isinstance(given, Opinionated) else None

    def stepping(self) -> Job[Steps]:
        steps = yield from self.stepper.waiting_for_turn()
        self.catch_up()
        actions = {key: self._act(key, part.decisions) for key, part in steps.items() if len(part.decisions)}
        steps = yield from self.stepper.stepping(actions)
        self.catch_up()
        return steps

    def catch_up(self) -> None:
        """Of steps that something else took, only the latest can be known."""
        if self._moves_seen != self.stepper.moves and not self.stepper.awaiting:
            self._moves_seen = self.stepper.moves
            self.recorder.add(self.stepper.steps)

    def _make(self, key: str, choice: str) -> Policy:
        # A seed of its own: looking at an environment should not use up its random numbers.
        policy = self._given.get(key, "idle") if choice == GIVEN else choice
        return make_policy(self.env, key, policy, list(self.env.behaviors).index(key), deterministic=False)

    def _act(self, key: str, decisions: DecisionSteps) -> object:
        if key not in self._policies:
            self._policies[key] = self._make(key, self.choice)
        answer = self._policies[key](decisions)
        if self.by_hand is None or self.by_hand[0][0] != key or self.by_hand[0][1] not in decisions:
            return answer
        (_, agent_id), own = self.by_hand
        checked = checked_actions(key, self.env.behaviors[key].action_spec, decisions, answer)
        steered = (decisions.agent_id == agent_id)[:, None]
        return ActionTuple(
            np.where(steered, own.continuous, checked.continuous),
            np.where(steered, own.discrete, checked.discrete),
        )


def _name_of(policy: PolicyLike) -> str:
    return policy if isinstance(policy, str) else getattr(policy, "__name__", type(policy).__name__)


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
