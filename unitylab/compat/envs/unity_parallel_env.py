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
        self.base_env.reset()
        self.begin_turns(self.read_turns())
        return self.observations

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent]:
        """Returns observations, rewards, dones and infos."""
        for agent, action in actions.items():
            self.set_action(agent, action)
        self.base_env.step()
        self.begin_turns(self.read_turns())
        return self.observations, self.rewards, self.dones, self.infos

    def begin_turns(self, turns: list[Turn]) -> None:
        merged: dict[str, Turn] = {}
        for turn in turns:
            if ending := merged.get(turn.agent):
                info = {**ending.info, "terminal_observation": ending.observation}
                merged[turn.agent] = ending._replace(observation=turn.observation, info=info)
            else:
                merged[turn.agent] = turn
        self.show_turns(list(merged.values()))
        self.agents = sorted(self.deciding)
