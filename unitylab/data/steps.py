"""What one step of an environment reports."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from unitylab._display import Displayable
from unitylab.data.columns import Array, as_float
from unitylab.data.errors import UnknownNameError
from unitylab.data.frames import as_stored
from unitylab.data.names import ByBehavior, behavior_key
from unitylab.data.observations import Observations, specs_of
from unitylab.data.specs import BehaviorSpec
from unitylab.data.text import counted, listed
from unitylab.data.transitions import Transitions

View = TypeVar("View")


class DecisionStep(NamedTuple):
    """One agent's row of `DecisionSteps`."""

    obs: Observations
    reward: float
    agent_id: int
    action_mask: list[Array] | None
    group_id: int
    group_reward: float


class TerminalStep(NamedTuple):
    """One agent's row of `TerminalSteps`."""

    obs: Observations
    reward: float
    interrupted: bool
    agent_id: int
    group_id: int
    group_reward: float


class AgentRows(Displayable, Mapping[int, View]):
    """Arrays with one row per agent. As a mapping, it is keyed by agent id."""

    def __init__(
        self,
        obs: Sequence[ArrayLike],
        reward: ArrayLike,
        agent_id: ArrayLike,
        group_id: ArrayLike | None,
        group_reward: ArrayLike | None,
        terms: Mapping[str, ArrayLike] | None,
    ) -> None:
        # Like `obs`, but 8-bit images stay bytes.
        self.raw_obs = Observations([as_stored(sensor) for sensor in obs], specs_of(obs))
        self.reward = np.asarray(reward, np.float32)
        self.agent_id = np.asarray(agent_id, np.int32)
        rows = len(self.agent_id)
        self.group_id = np.zeros(rows, np.int32) if group_id is None else np.asarray(group_id, np.int32)
        self.group_reward = (
            np.zeros(rows, np.float32) if group_reward is None else np.asarray(group_reward, np.float32)
        )
        self.terms = (
            {"other": self.reward}
            if terms is None
            else {name: np.asarray(values, np.float32) for name, values in terms.items()}
        )
        self.terms_off: dict[str, Array] = {}  # not in `reward`, until set_reward gives them a weight
        self.snapshot: dict[str, Array] = {}

    @cached_property
    def obs(self) -> Observations:
        """One float32 array per sensor, by position or name. Images are (agents, channels, height, width)."""
        return Observations([as_float(sensor) for sensor in self.raw_obs], specs_of(self.raw_obs))

    @cached_property
    def agent_id_to_index(self) -> dict[int, int]:
        return {agent: row for row, agent in enumerate(self.agent_id.tolist())}

    def __len__(self) -> int:
        return len(self.agent_id)

    def __iter__(self) -> Iterator[int]:
        return iter(self.agent_id.tolist())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({listed('agent', self.agent_id.tolist())})"

    def _row(self, agent_id: int) -> int:
        if agent_id not in self.agent_id_to_index:
            raise UnknownNameError(f"Agent {agent_id} is not in {self!r}. See env.agents for where it is.")
        return self.agent_id_to_index[agent_id]

    def _obs_of(self, row: int) -> Observations:
        return Observations([sensor[row] for sensor in self.obs], specs_of(self.obs))


def name_sensors(rows: DecisionSteps | TerminalSteps, spec: BehaviorSpec) -> None:
    """A simulator reports bare arrays. This tells them which sensors they are."""
    for sensors in (rows.raw_obs, vars(rows).get("obs")):
        if isinstance(sensors, Observations):
            sensors.specs = spec.observation_specs


def _no_obs(spec: BehaviorSpec) -> Observations:
    sensors = spec.observation_specs
    return Observations([np.zeros((0, *sensor.shape), np.float32) for sensor in sensors], sensors)


class DecisionSteps(AgentRows[DecisionStep]):
    """The agents that want an action now.

    `reward` is what each earned since its last decision, and `terms` splits it by name. `action_mask` holds
    one (agents, options) array per branch, true where forbidden. `first` is true on an episode's first
    decision. `slot` is a small number that stays an agent's own for the whole episode, unlike its row.
    `behavior` is the key of their behaviour. `reward` and `terms` leave out `group_reward`, which returns
    count as the term "group".
    """

    def __init__(
        self,
        obs: Sequence[ArrayLike],
        reward: ArrayLike,
        agent_id: ArrayLike,
        action_mask: Sequence[ArrayLike] | None = None,
        group_id: ArrayLike | None = None,
        group_reward: ArrayLike | None = None,
        *,
        terms: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        super().__init__(obs, reward, agent_id, group_id, group_reward, terms)
        self.action_mask = None if action_mask is None else [np.asarray(mask, bool) for mask in action_mask]
        self.first: Array = ~np.zeros(len(self.agent_id), bool)
        self.slot: Array = np.arange(len(self.agent_id))
        self.behavior = ""

    @staticmethod
    def empty(spec: BehaviorSpec) -> DecisionSteps:
        return DecisionSteps(_no_obs(spec), (), ())

    def __getitem__(self, agent_id: int) -> DecisionStep:
        row = self._row(agent_id)
        return DecisionStep(
            self._obs_of(row),
            float(self.reward[row]),
            int(agent_id),
            None if self.action_mask is None else [branch[row] for branch in self.action_mask],
            int(self.group_id[row]),
            float(self.group_reward[row]),
        )


class TerminalSteps(AgentRows[TerminalStep]):
    """The agents whose episodes just ended, with their final observations. They take no action.

    `interrupted` is true where the episode was cut off, by a step limit for example, rather than finished.
    """

    def __init__(
        self,
        obs: Sequence[ArrayLike],
        reward: ArrayLike,
        interrupted: ArrayLike,
        agent_id: ArrayLike,
        group_id: ArrayLike | None = None,
        group_reward: ArrayLike | None = None,
        *,
        terms: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        super().__init__(obs, reward, agent_id, group_id, group_reward, terms)
        self.interrupted = np.asarray(interrupted, bool)

    @staticmethod
    def empty(spec: BehaviorSpec) -> TerminalSteps:
        return TerminalSteps(_no_obs(spec), (), (), ())

    def __getitem__(self, agent_id: int) -> TerminalStep:
        row = self._row(agent_id)
        return TerminalStep(
            self._obs_of(row),
            float(self.reward[row]),
            bool(self.interrupted[row]),
            int(agent_id),
            int(self.group_id[row]),
            float(self.group_reward[row]),
        )


@dataclass(frozen=True, eq=False, repr=False)
class BehaviorSteps(Displayable):
    """One behaviour's part of a step. It unpacks as `decisions, terminals`."""

    decisions: DecisionSteps
    terminals: TerminalSteps
    transitions: Transitions | None  # the actions whose outcome arrived in this step, if any did
    _absent: Callable[[], tuple[Array, Array]]

    @cached_property
    def waiting(self) -> Array:
        """The ids of agents in mid-episode that were not asked to decide."""
        return self._absent()[0]

    @cached_property
    def resting(self) -> Array:
        """The ids of agents whose episode ended earlier and whose next has not begun."""
        return self._absent()[1]

    def __iter__(self) -> Iterator[DecisionSteps | TerminalSteps]:
        return iter((self.decisions, self.terminals))

    def explain(self) -> list[str]:
        """Sentences that account for every agent, above all those that are absent or appear twice."""
        deciding, ended = set(self.decisions), set(self.terminals)
        total = len(deciding | ended) + len(self.waiting) + len(self.resting)
        reasons = {
            "Listed twice, in terminals for the episode that just ended and in decisions for the first step "
            "of the next": sorted(deciding & ended),
            "In terminals only, since the episode just ended and no new one has begun": sorted(
                ended - deciding
            ),
            "Absent, waiting in mid-episode until it is time to decide again": self.waiting.tolist(),
            "Absent, since the last episode ended earlier and no new one has begun": self.resting.tolist(),
        }
        return [
            f"{counted(total, 'agent')}: {len(deciding)} deciding, {len(ended)} just ended.",
            *(f"{reason}: {listed('agent', agents)}." for reason, agents in reasons.items() if agents),
        ]

    def __repr__(self) -> str:
        return "\n  ".join(self.explain())


class Steps(Displayable, ByBehavior[BehaviorSteps]):
    """Behaviour name → its `decisions` and `terminals`. With one behaviour, read those directly."""

    @property
    def decisions(self) -> DecisionSteps:
        return self[behavior_key(self, None)].decisions

    @property
    def terminals(self) -> TerminalSteps:
        return self[behavior_key(self, None)].terminals

    def __repr__(self) -> str:
        return "\n".join(f"{name}, {part!r}" for name, part in self.items()) or "Steps(no behaviours yet)"
