"""What no transition holds: when each agent was heard from, and what it was paid before it had acted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from unitylab.data.steps import BehaviorSteps


@dataclass
class Presence:
    first: int  # on the check's clock
    last: int
    has_ended: bool = False  # whether its last record was terminal
    group: int = 0
    began: int = 0  # its latest episode


class Attendance:
    """Of one behaviour, from one reset on."""

    def __init__(self) -> None:
        self.agents: dict[int, Presence] = {}
        self.longest_gap = self.longest_episode = self.endings = self.steps = self.clock = 0
        self.early_rewards: list[tuple[int, int, float]] = []  # clock, agent and amount
        self.starts = 0  # of episodes that followed an ending
        self.ever_waited = False  # between an ending and the next episode's first decision

    def note(self, clock: int, part: BehaviorSteps) -> None:
        self.clock, (decisions, terminals) = clock, (part.decisions, part.terminals)
        for row in np.flatnonzero(decisions.first).tolist() if self.endings or len(terminals) else ():
            agent = int(decisions.agent_id[row])
            if agent in terminals.agent_id_to_index or agent in self.agents:
                self.starts += 1
                self.ever_waited |= agent not in terminals.agent_id_to_index
                if amount := float(decisions.reward[row] + decisions.group_reward[row]):
                    self.early_rewards.append((clock, agent, amount))
        for rows in (terminals, decisions):
            for agent, group in zip(rows.agent_id.tolist(), rows.group_id.tolist(), strict=True):
                presence = self.agents.setdefault(agent, Presence(clock, clock))
                self.longest_gap = max(self.longest_gap, clock - presence.last)
                presence.last, presence.has_ended = clock, rows is terminals
                presence.group = group or presence.group
        for agent in decisions.agent_id[decisions.first].tolist():
            self.agents[agent].began = clock
        if batch := part.transitions:
            self.steps += len(batch)
            self.endings += int(batch.ended.sum())
            self.longest_episode = max(self.longest_episode, int(batch.step.max()) + 1)
