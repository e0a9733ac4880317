"""One agent after another, behind the old PettingZoo API."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any

from unitylab.compat.envs._many_agents import ManyAgents, Turn

__all__ = ["UnityAECEnv"]


class UnityAECEnv(ManyAgents):
    """The game moves once every agent of the last step has had its turn.

    An ending is a turn of its own, whose action is ignored.
    """

    def reset(self) -> None:
        self.base_env.reset()
        self.begin_turns(
            [turn._replace(reward=0) for turn in self.read_turns()]
        )  # what is left from before the reset

    @property
    def agent_selection(self) -> str:
        return self._current().agent

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        """Whose turn it is, `max_iter` times. Agents restart by themselves, so it never runs out sooner."""
        for _ in range(max_iter):
            yield self.agent_selection

    def observe(self, agent_id: str) -> tuple[Any, float, bool, dict[str, Any]]:
        """The agent's observation, reward, done and info, as ML-Agents returns them."""
        return (
            self.observations[agent_id],
            self._earned[agent_id],
            self.dones[agent_id],
            self.infos[agent_id],
        )

    def last(self, observe: bool = True) -> tuple[Any, float, bool, dict[str, Any]]:
        observation, reward, done, info = self.observe(self.agent_selection)
        return observation if observe else None, reward, done, info

    def step(self, action: Any) -> None:
        turn = self._current()
        if not turn.done:
            self.set_action(turn.agent, action)
        self._turns.popleft()
        self.rewards = dict.fromkeys(self.rewards, 0)  # they hold only what the last call brought
        if turn.done and (restart := self._restarts.pop(turn.agent, None)):
            self.observations[turn.agent], self._earned[turn.agent] = restart.observation, restart.reward
            self.dones[turn.agent], self.infos[turn.agent] = False, restart.info
        elif turn.done:
            self.agents = [agent for agent in self.agents if agent != turn.agent]
        self._current()

    def _current(self) -> Turn:
        while not self._turns:
            self.base_env.step()
            self.begin_turns(self.read_turns())
        return self._turns[0]

    def begin_turns(self, turns: list[Turn]) -> None:
        self._turns = deque(turns)
        firsts: dict[str, Turn] = {}
        self._restarts = {
            turn.agent: turn for turn in turns if firsts.setdefault(turn.agent, turn) is not turn
        }
        self.show_turns(list(firsts.values()))
        self._earned, self.agents = dict(self.rewards), sorted(firsts)
