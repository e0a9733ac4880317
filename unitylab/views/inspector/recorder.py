"""The inspector's bounded memory of what its agents lived through."""

from __future__ import annotations

from collections import deque

from unitylab.data.columns import bytes_in, join, take
from unitylab.data.steps import Steps
from unitylab.data.transitions import Transitions

AgentKey = tuple[str, int]  # behaviour and id

MOST_STEPS = 2000  # for everybody, and again for the chosen agent
MOST_BYTES = 32 * 2**20  # likewise
_MOST_EPISODES = 50


class Recorder:
    """Keeps the latest steps of all agents, and more of the chosen one's when there are many or large."""

    def __init__(self) -> None:
        self._recent: deque[tuple[int, dict[str, Transitions]]] = deque()  # with their sizes
        self._bytes = 0
        self._chosen: AgentKey | None = None
        self._unsorted: list[Transitions] = []  # batches not yet searched for the chosen agent
        self._episodes: list[Transitions] = []

    def add(self, steps: Steps) -> None:
        batches = {key: part.transitions for key, part in steps.items() if part.transitions}
        self._recent.append((sum(map(bytes_in, batches.values())), batches))
        self._bytes += self._recent[-1][0]
        if self._chosen and self._chosen[0] in batches:
            self._unsorted.append(batches[self._chosen[0]])
        while len(self._recent) > MOST_STEPS or (self._bytes > MOST_BYTES and len(self._recent) > 1):
            self._bytes -= self._recent.popleft()[0]
        if len(self._unsorted) >= min(100, len(self._recent)):
            self._sort()

    def episodes_of(self, agent: AgentKey) -> list[Transitions]:
        """Unbroken runs, oldest first. Where other cells stepped in between, an episode is in pieces."""
        if agent != self._chosen:
            self._chosen, self._episodes = agent, []
            self._unsorted = [batches[agent[0]] for _, batches in self._recent if agent[0] in batches]
        self._sort()
        return self._episodes

    def _sort(self) -> None:
        if self._chosen is None:
            return
        runs = [[run] for run in self._episodes]
        for batch in self._unsorted:
            row = (batch.agent_id == self._chosen[1]).nonzero()[0]
            if len(row):
                move, last = take(batch, row), runs[-1][-1] if runs else None
                if last and (last.episode[-1], last.step[-1] + 1) == (move.episode[0], move.step[0]):
                    runs[-1].append(move)
                else:
                    runs.append([move])
        self._unsorted = []
        self._episodes = _newest([run[0] if len(run) == 1 else join(run) for run in runs[-_MOST_EPISODES:]])


def _newest(episodes: list[Transitions]) -> list[Transitions]:
    """As many of the latest steps as the limits allow."""
    if not episodes:
        return []
    room = max(2, min(MOST_STEPS, MOST_BYTES * len(episodes[-1]) // bytes_in(episodes[-1])))
    kept: list[Transitions] = []
    for episode in reversed(episodes):
        if room > 0:
            kept.insert(0, episode if len(episode) <= room else take(episode, slice(-room, None)))
        room -= len(episode)
    return kept
