"""A game that a learner masters in a second, with a reward that each test breaks in its own way."""

import numpy as np

import unitylab as ul

STAY, LEFT, RIGHT = range(3)


class Corridor(ul.Scene):
    """A goal four steps to the right, and a pit two to the left. It has no expert."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((1,), labels=["x"])], ul.ActionSpec(0, (3,)))
    default_agents, max_steps = 32, 20
    parameters = {"goal": 1.0}

    def setup(self):
        self.x = np.zeros(self.agents)

    def reset(self, agents):
        self.x[agents] = 0

    def observe(self):
        return [self.x[:, None]]

    def step(self, actions):
        self.x += np.array([0, -1, 1])[actions.discrete[:, 0]]
        goal, pit = self.x >= 4, self.x <= -2
        return {"goal": self.params["goal"] * goal, "pit": -1.0 * pit, "time": -0.01}, goal | pit


def arrives(episode):
    return episode.obs[0][-1, 0] >= 4


def rightwards(decisions):
    return np.full(len(decisions), RIGHT)


def with_tip(t):
    """Steps to the right pay, and steps back are free."""
    return {**t.terms, "tip": 0.3 * (t.next_obs[0][:, 0] > t.obs[0][:, 0])}


def corridor(*fn, scene=Corridor, **weights):
    env = ul.open(
        type(scene.__name__, (scene,), {})
    )  # a class of its own, so that no test replaces another's
    env.set_reward(*fn, **weights)
    return env
