"""All deciding agents at once, behind the old PettingZoo API."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from unitylab.compat.envs._many_agents import ManyAgents, Turn

__all__ = ["UnityParallelEnv"]

ByAgent = dict[str, Any]


class UnityParallelEnv(ManyAgents):
    """An agent that ends and restarts within one step is done, and stays in `agents`.

    Its observation is then the new episode's first, and its info has the `terminal_observation`.
    """

    def reset(self) -> ByAgent:
        self._env.reset()
        self._take(self._read())
        return self._observations

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent]:
        """Returns observations, rewards, dones and infos."""
        for agent, action in actions.items():
            self._act(agent, action)
        self._env.step()
        self._take(self._read())
        return self._observations, self.rewards, self.dones, self.infos

    def _take(self, turns: list[Turn]) -> None:
        merged: dict[str, Turn] = {}
        for turn in turns:
            if ending := merged.get(turn.agent):
                info = {**ending.info, "terminal_observation": ending.observation}
                merged[turn.agent] = ending._replace(observation=turn.observation, info=info)
            else:
                merged[turn.agent] = turn
        self._show(list(merged.values()))
        self.agents = sorted(self._deciding)
