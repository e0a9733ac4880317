"""What the two wrappers with the old PettingZoo API share."""

from __future__ import annotations

import abc
from typing import Any, NamedTuple

import numpy as np

from unitylab.compat.base_env import ActionTuple, BaseEnv, DecisionStep, TerminalStep
from unitylab.compat.exception import UnityActionException
from unitylab.data.extras import import_extra


class Turn(NamedTuple):
    """One agent's part of a step: a request for a decision, or an ending."""

    agent: str
    observation: Any
    reward: float
    done: bool
    info: dict[str, Any]


class ManyAgents(abc.ABC):
    """Agents are named "<behaviour>?agent_id=<id>". `agents` holds those whose turn it is."""

    def __init__(self, env: BaseEnv, seed: int | None = None) -> None:
        self._spaces = import_extra("gymnasium.spaces", type(self).__name__)
        self.base_env, self._seed = env, seed
        self.metadata: dict[str, Any] = {}
        self.observation_spaces: dict[str, Any] = {}
        self.action_spaces: dict[str, Any] = {}
        self._spaces_of: dict[str, tuple[Any, Any]] = {}  # by behaviour
        self.deciding: dict[str, tuple[str, int]] = {}  # agent → behaviour and id
        self.agents: list[str] = []
        if not env.behavior_specs:
            env.step()
        self.begin_turns(self.read_turns())

    @property
    def possible_agents(self) -> list[str]:
        """Those seen so far. Unity does not say who is yet to come."""
        return sorted(self.action_spaces)

    @property
    def num_agents(self) -> int:
        return len(self.agents)

    @property
    def max_num_agents(self) -> int:
        return len(self.action_spaces)

    @property
    def unwrapped(self) -> ManyAgents:
        return self

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def seed(self, seed: int | None = None) -> None:
        """Seeds the action spaces only."""
        self._seed = seed
        for _, actions in self._spaces_of.values():
            actions.seed(seed)

    def render(self, mode: str = "human") -> None:
        """The player draws its own window."""
        return None

    def state(self) -> None:
        """Unity sends no view of the whole game."""
        return None

    def close(self) -> None:
        self.base_env.close()

    @abc.abstractmethod
    def begin_turns(self, turns: list[Turn]) -> None:
        """Show these turns in `agents`, `rewards`, `dones` and `infos`."""

    def show_turns(self, turns: list[Turn]) -> None:
        self.rewards = {turn.agent: turn.reward for turn in turns}
        self.dones = {turn.agent: turn.done for turn in turns}
        self.infos = {turn.agent: turn.info for turn in turns}
        self.observations = {turn.agent: turn.observation for turn in turns}

    def read_turns(self) -> list[Turn]:
        """The latest step. An agent's ending comes before the first decision of its next episode."""
        turns, self.deciding = [], {}
        for behavior in self.base_env.behavior_specs:
            decisions, terminals = self.base_env.get_steps(behavior)
            turns += [self._turn(behavior, row) for rows in (terminals, decisions) for row in rows.values()]
            self.deciding |= {_name(behavior, agent_id): (behavior, agent_id) for agent_id in decisions}
        return turns

    def _turn(self, behavior: str, row: DecisionStep | TerminalStep) -> Turn:
        agent = _name(behavior, row.agent_id)
        if behavior not in self._spaces_of:
            self._spaces_of[behavior] = self._make_spaces(behavior)
        self.observation_spaces[agent], self.action_spaces[agent] = self._spaces_of[behavior]
        info = {"behavior_name": behavior, "group_id": row.group_id, "group_reward": row.group_reward}
        observation: Any = row.obs[0] if len(row.obs) == 1 else row.obs
        if isinstance(row, TerminalStep):
            return Turn(agent, observation, row.reward, True, {**info, "interrupted": row.interrupted})
        if row.action_mask is not None:
            observation = {"observation": row.obs, "action_mask": row.action_mask}
        return Turn(agent, observation, row.reward, False, info)

    def _make_spaces(self, behavior: str) -> tuple[Any, Any]:
        spaces, (sensors, spec) = self._spaces, self.base_env.behavior_specs[behavior]
        seen = [spaces.Box(-np.inf, np.inf, sensor.shape, np.float32) for sensor in sensors]
        floats = spaces.Box(-1.0, 1.0, (spec.continuous_size,), np.float32)
        if not spec.discrete_size:
            actions = floats
        elif spec.continuous_size:
            actions = spaces.Tuple([floats, spaces.MultiDiscrete(spec.discrete_branches)])
        elif spec.discrete_size == 1:
            actions = spaces.Discrete(spec.discrete_branches[0])
        else:
            actions = spaces.MultiDiscrete(spec.discrete_branches)
        actions.seed(self._seed)
        return seen[0] if len(seen) == 1 else spaces.Tuple(seen), actions

    def set_action(self, agent: str, action: Any) -> None:
        if agent not in self.action_spaces:
            raise UnityActionException(f"There is no agent {agent!r}. Take the names from env.agents.")
        if action is None or agent not in self.deciding:
            return
        behavior, agent_id = self.deciding[agent]
        spec = self.base_env.behavior_specs[behavior].action_spec
        halves = (action, ()) if not spec.discrete_size else action if spec.continuous_size else ((), action)
        if len(halves) != 2:
            raise UnityActionException(f"{agent} takes a pair, (continuous, discrete), not {action!r:.80}.")
        row = ActionTuple(*(np.reshape(half, (1, -1)) for half in halves))
        options, sizes = row.discrete[0], spec.discrete_branches
        if not all(0 <= option < size for option, size in zip(options, sizes, strict=False)):
            raise UnityActionException(
                f"{agent} needs an action from {self.action_space(agent)}, not {action}."
            )
        self.base_env.set_action_for_agent(behavior, agent_id, row)


def _name(behavior: str, agent_id: int) -> str:
    return f"{behavior}?agent_id={agent_id}"
