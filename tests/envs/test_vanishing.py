"""Agents that are destroyed without an ending never report again."""

import numpy as np

import unitylab as ul
from unitylab.envs import agent_tracker


class Leaky(ul.Environment):
    """Each step has a new agent, which is never heard of again. Agent 0 comes back every 150 steps."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((1,))], ul.ActionSpec(1))

    def on_reset(self, seed):
        self.add_behavior("Leaky", self.spec)
        self.clock = -1
        return self.on_step(None)

    def on_step(self, actions):
        self.clock += 1
        ids = [0] * (self.clock % 150 == 0) + [1 + self.clock]
        decisions = ul.DecisionSteps([np.zeros((len(ids), 1))], np.zeros(len(ids)), ids)
        return {"Leaky": (decisions, ul.TerminalSteps.empty(self.spec))}


def test_their_number_is_bounded_and_a_slow_agent_is_not_taken_for_one(monkeypatch):
    monkeypatch.setattr(agent_tracker, "LONG_SILENCE", 200)
    monkeypatch.setattr(agent_tracker, "MOST_SILENT", 50)
    env = Leaky()
    env.reset()
    early = env.step()
    for _ in range(2999):
        steps = env.step()
    assert len(env.agents) < 200 + 50 + 256 + 2
    assert steps["Leaky"].transitions.step.tolist() == [19]
    assert early["Leaky"].waiting.tolist() == [0, 1]
