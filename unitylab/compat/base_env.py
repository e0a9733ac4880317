"""Specs, steps and actions: unitylab's own, changed only where a script would notice."""

from __future__ import annotations

import abc
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unitylab.data import actions, specs, steps
from unitylab.data.specs import DimensionProperty, ObservationType
from unitylab.data.steps import DecisionStep, TerminalStep

__all__ = [
    "ActionSpec", "ActionTuple", "AgentId", "BaseEnv", "BehaviorMapping", "BehaviorName", "BehaviorSpec",
    "DecisionStep", "DecisionSteps", "DimensionProperty", "GroupId", "ObservationSpec", "ObservationType",
    "TerminalStep", "TerminalSteps",
]  # fmt: skip

AgentId = int
GroupId = int
BehaviorName = str


class ActionTuple(actions.ActionTuple):
    """Fractions among the discrete actions are cut off, where `ul.ActionTuple` refuses them."""

    discrete_dtype = np.int32

    def __init__(self, continuous: ArrayLike | None = None, discrete: ArrayLike | None = None) -> None:
        if isinstance(discrete, np.ndarray) and discrete.dtype.kind == "f":
            discrete = np.trunc(discrete)
        super().__init__(continuous, discrete)


class ActionSpec(specs.ActionSpec):
    """It unpacks, prints and draws random actions as ML-Agents' does."""

    @staticmethod
    def create_continuous(continuous_size: int) -> ActionSpec:
        return ActionSpec(continuous_size)

    @staticmethod
    def create_discrete(discrete_branches: Sequence[int]) -> ActionSpec:
        return ActionSpec(0, tuple(discrete_branches))

    @staticmethod
    def create_hybrid(continuous_size: int, discrete_branches: Sequence[int]) -> ActionSpec:
        return ActionSpec(continuous_size, tuple(discrete_branches))

    def empty_action(self, n_agents: int) -> ActionTuple:
        return ActionTuple(**vars(super().empty_action(n_agents)))

    def random_action(self, n_agents: int) -> ActionTuple:
        """Drawn a branch at a time, so that a script which seeds numpy gets the actions it always got."""
        action = self.empty_action(n_agents)
        action.continuous[:] = np.random.uniform(-1, 1, action.continuous.shape)  # noqa: NPY002
        for branch, size in enumerate(self.discrete_branches):
            action.discrete[:, branch] = np.random.randint(size, size=n_agents, dtype=np.int32)  # noqa: NPY002
        return action

    def __iter__(self) -> Iterator[Any]:
        return iter((self.continuous_size, self.discrete_branches))

    def __getitem__(self, index: int) -> Any:
        return tuple(self)[index]

    def __str__(self) -> str:
        return f"Continuous: {self.continuous_size}, Discrete: {self.discrete_branches}"

    def __repr__(self) -> str:
        size, branches = self
        return f"ActionSpec(continuous_size={size}, discrete_branches={branches})"


class ObservationSpec(NamedTuple):
    """One sensor. Images have the shape (channels, height, width)."""

    shape: tuple[int, ...]
    dimension_property: tuple[DimensionProperty, ...]
    observation_type: ObservationType
    name: str


class BehaviorSpec(NamedTuple):
    observation_specs: list[ObservationSpec]
    action_spec: ActionSpec


class BehaviorMapping(dict[BehaviorName, BehaviorSpec]):
    """Behaviour name → spec."""

    def __init__(self, specs: Mapping[BehaviorName, BehaviorSpec] | None = None) -> None:
        super().__init__(specs or {})


class DecisionSteps(steps.DecisionSteps):
    """The agents that want an action. One agent's rewards stay float32, so sums round as they did."""

    @staticmethod
    def empty(spec: Any) -> DecisionSteps:
        return DecisionSteps(steps.DecisionSteps.empty(spec).obs, (), ())

    def __getitem__(self, agent_id: AgentId) -> DecisionStep:
        step, row = super().__getitem__(agent_id), self.agent_id_to_index[agent_id]
        return step._replace(reward=self.reward[row], group_reward=self.group_reward[row])


class TerminalSteps(steps.TerminalSteps):
    """The agents whose episodes just ended."""

    @staticmethod
    def empty(spec: Any) -> TerminalSteps:
        return TerminalSteps(steps.TerminalSteps.empty(spec).obs, (), (), ())

    def __getitem__(self, agent_id: AgentId) -> TerminalStep:
        step, row = super().__getitem__(agent_id), self.agent_id_to_index[agent_id]
        return step._replace(reward=self.reward[row], group_reward=self.group_reward[row])


class BaseEnv(abc.ABC):
    """What a script may ask of an environment. Subclass it for a wrapper or a mock."""

    @abc.abstractmethod
    def reset(self) -> None:
        """Start a new episode for every agent."""

    @abc.abstractmethod
    def step(self) -> None:
        """Send the actions that were set, zeros for the rest, and run until an agent next decides or ends."""

    @abc.abstractmethod
    def close(self) -> None:
        """End the simulation."""

    @property
    @abc.abstractmethod
    def behavior_specs(self) -> Mapping[BehaviorName, BehaviorSpec]:
        """Empty before the first reset. It grows as new behaviours appear."""

    @abc.abstractmethod
    def get_steps(self, behavior_name: BehaviorName) -> tuple[DecisionSteps, TerminalSteps]:
        """Who is deciding and who has just ended. Either may be nobody."""

    @abc.abstractmethod
    def set_actions(self, behavior_name: BehaviorName, action: ActionTuple) -> None:
        """For the next step: one row for each deciding agent, in their order."""

    @abc.abstractmethod
    def set_action_for_agent(
        self, behavior_name: BehaviorName, agent_id: AgentId, action: ActionTuple
    ) -> None:
        """For the next step: one row, for one deciding agent."""
