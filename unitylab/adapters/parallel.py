"""Agents as a `pettingzoo.ParallelEnv`.

PettingZoo lets no agent return once it has ended, whereas a scene restarts it. So each agent plays one
episode, and then idles out of sight until the next reset.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from unitylab.adapters.session import Session
from unitylab.adapters.translation import Translation, row_of
from unitylab.data.actions import ActionTuple
from unitylab.data.columns import put
from unitylab.data.errors import ActionError, UsageError, unknown_name
from unitylab.data.names import bare_name, behavior_key
from unitylab.data.steps import DecisionSteps, Steps, TerminalSteps
from unitylab.envs.checks import idle_actions
from unitylab.envs.environment import Environment

ByAgent = dict[str, Any]


@dataclass
class _Report:
    """What PettingZoo is told about one agent."""

    observation: Any
    info: dict[str, Any]
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False

    def while_waiting(self) -> _Report:
        return _Report(self.observation, {**self.info, "deciding": False, "group_reward": 0.0})


@dataclass
class _Cast:
    """Who is who among one behaviour's agents since the last reset."""

    playing: dict[int, str] = field(default_factory=dict)
    idling: set[int] = field(default_factory=set)
    ended: set[int] = field(default_factory=set)  # and not seen since
    ids_return: bool = False
    named: int = 0

    def newcomers(self, decisions: DecisionSteps) -> list[int]:
        """Those that start an episode and are not an ended agent starting over, under any id."""
        starting = set(decisions.agent_id[decisions.first].tolist())
        returning = starting & self.ended
        self.ended -= returning
        self.ids_return |= bool(returning)
        unknown = sorted(starting - returning)
        renamed = 0 if self.ids_return else min(len(unknown), len(self.ended))
        self.ended -= set(sorted(self.ended)[:renamed])
        self.idling |= {*returning, *unknown[:renamed]}
        return unknown[renamed:]


class ParallelAdapter(ParallelEnv):
    def __init__(self, env: Environment, behavior: str | None) -> None:
        self._session = Session(env)
        opening = self._session.opening()
        self._only = None if behavior is None else behavior_key(env.behaviors, behavior)
        self.metadata = {"name": env.name, "render_modes": []}
        self.render_mode = None
        self.agents: list[str] = []
        self.possible_agents: list[str] = []
        self.observation_spaces: dict[str, spaces.Space[Any]] = {}
        self.action_spaces: dict[str, spaces.Space[Any]] = {}
        self._translations: dict[str, Translation] = {}
        self._titles: dict[str, str] = {}
        self._casts: dict[str, _Cast] = {}
        self._reports: dict[str, _Report] = {}  # of the live agents, and those that just ended
        self._follow(opening)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[self._known(agent)]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[self._known(agent)]

    def reset(self, seed: int | None = None, options: ByAgent | None = None) -> tuple[ByAgent, ByAgent]:
        steps = self._session.resetting(seed, options)
        self._casts, self._reports = {}, {}
        self._follow(steps)
        self._session.mark()
        return self._each("observation"), self._each("info")

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        self._session.require_in_step()
        if not self.agents:
            raise UsageError("Every agent's episode has ended. Call reset() to start the next.")
        for agent in actions:
            self._known(agent)
        steps = self._session.stepping({key: self._answer(key, actions) for key in self._casts})
        self._reports = {agent: self._reports[agent].while_waiting() for agent in self.agents}
        self._follow(steps)
        self._session.mark()
        each = self._each
        return each("observation"), each("reward"), each("terminated"), each("truncated"), each("info")

    def render(self) -> None:
        """Nothing: `env.picture()` and `ul.inspect(env)` show the scene."""

    def __repr__(self) -> str:
        return (
            f"ParallelEnv({self._session.env.name}, {len(self.agents)} of {len(self.possible_agents)} live)"
        )

    def _known(self, agent: str) -> str:
        if agent not in self.action_spaces:
            raise unknown_name("agent", agent, self.possible_agents)
        return agent

    def _each(self, part: str) -> ByAgent:
        """Copies, since a waiting agent is shown the same observation again."""
        return {agent: copy.deepcopy(getattr(report, part)) for agent, report in self._reports.items()}

    def _follow(self, steps: Iterator[Steps]) -> None:
        """Until some live agent has to decide, or the last has ended."""
        for step in steps:
            for key, part in step.items():
                if self._only in (None, key):
                    self._note_endings(key, part.terminals)
                    self._note_decisions(key, part.decisions)
            self.agents = [name for name, r in self._reports.items() if not (r.terminated or r.truncated)]
            if any(r.info["deciding"] for r in self._reports.values()) or (self._reports and not self.agents):
                return

    def _answer(self, key: str, given: Mapping[str, Any]) -> ActionTuple:
        decisions, translation = self._session.env.steps[key].decisions, self._translations[key]
        actions = idle_actions(translation.actions, decisions)
        for row, agent_id in enumerate(decisions):
            if (agent := self._casts[key].playing.get(agent_id)) is not None:
                if agent not in given:
                    raise ActionError(f"{agent} is deciding and was given no action. Give one to each agent.")
                put(actions, np.array([row]), translation.parse(given[agent], 1))
        translation.obey_masks(actions, decisions)
        return actions

    def _note_endings(self, key: str, terminals: TerminalSteps) -> None:
        cast = self._casts.get(key)
        for row, agent_id in enumerate(terminals):
            if cast and (agent_id in cast.playing or agent_id in cast.idling):  # others never decided
                cast.ended.add(agent_id)
                cast.idling.discard(agent_id)
                if agent := cast.playing.pop(agent_id, None):
                    report = self._reports[agent] = self._report(key, terminals, row)
                    report.truncated = bool(terminals.interrupted[row])
                    report.terminated = not report.truncated

    def _note_decisions(self, key: str, decisions: DecisionSteps) -> None:
        if not len(decisions):
            return
        if key not in self._translations:
            behaviors = self._session.env.behaviors
            self._translations[key] = Translation(behaviors[key], decisions)
            namesakes = [other for other in behaviors if bare_name(other) == bare_name(key)]
            self._titles[key] = bare_name(key) if len(namesakes) == 1 else key
        cast = self._casts.setdefault(key, _Cast())
        for agent_id in cast.newcomers(decisions):
            cast.playing[agent_id] = self._enrol(key, cast.named)
            cast.named += 1
        for agent_id, agent in cast.playing.items():
            if (row := decisions.agent_id_to_index.get(agent_id)) is not None:
                self._reports[agent] = self._report(key, decisions, row)

    def _enrol(self, key: str, number: int) -> str:
        agent, translation = f"{self._titles[key]}_{number}", self._translations[key]
        if agent not in self.action_spaces:
            space = translation.observation_space()
            if translation.actions.is_discrete():
                masks = [spaces.Box(0, 1, (size,), np.int8) for size in translation.actions.discrete_branches]
                mask = masks[0] if len(masks) == 1 else spaces.Tuple(masks)
                space = spaces.Dict({"observation": space, "action_mask": mask})
            self.observation_spaces[agent], self.action_spaces[agent] = space, translation.action_space()
            self.possible_agents.append(agent)
        return agent

    def _report(self, key: str, agents: DecisionSteps | TerminalSteps, row: int) -> _Report:
        translation = self._translations[key]
        seen = row_of(translation.observations(agents, np.array([row])), 0)
        deciding = isinstance(agents, DecisionSteps)
        info: dict[str, Any] = {"deciding": deciding, "behavior": key, "agent_id": int(agents.agent_id[row])}
        info |= {"group_id": int(agents.group_id[row]), "group_reward": float(agents.group_reward[row])}
        if translation.actions.is_discrete():
            seen = {"observation": seen, "action_mask": translation.mask(agents, row)}
        elif translation.actions.discrete_size:  # no space can describe a mask for mixed actions
            info["action_mask"] = translation.mask(agents, row)
        follows_action = not (isinstance(agents, DecisionSteps) and agents.first[row])
        return _Report(seen, info, float(agents.reward[row]) if follows_action else 0.0)
