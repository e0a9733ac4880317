"""Tiny scenes that each need one ability, and ways to compare models."""

import numpy as np
import torch

import unitylab as ul

SMALL = {"network": ul.Network(hidden_units=16), "buffer_size": 128, "batch_size": 64}


def weights(model):
    return torch.cat([values.flatten().float() for values in model.actor.state_dict().values()])


def same_weights(first, second):
    return torch.equal(weights(first), weights(second))


class Match(ul.Scene):
    """One step: push towards the cue, and name its sign. Option 2 would pay most, but is masked."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((1,), name="cue")], ul.ActionSpec(1, (3,)))
    default_agents = 64

    def setup(self):
        self.cue = np.zeros(self.agents)

    def reset(self, agents):
        self.cue[agents] = np.sign(self.uniform(agents, -1, 1))

    def observe(self):
        return [self.cue[:, None]]

    def masks(self):
        return [np.tile([False, False, True], (self.agents, 1))]

    def step(self, actions):
        choice = actions.discrete[:, 0]
        push = -np.abs(actions.continuous[:, 0] - self.cue / 2)
        return {"push": push, "name": choice == (self.cue > 0), "cheat": 5 * (choice == 2)}, True

    def expert(self):
        return ul.ActionTuple(self.cue[:, None] / 2, (self.cue > 0)[:, None])


class Salary(ul.Scene):
    """Pays 1 a step whatever is done, and is always cut off. The clock is all that is seen."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((1,), name="clock")], ul.ActionSpec(1))
    default_agents = 4
    max_steps = 5

    def reset(self, agents):
        pass

    def observe(self):
        return [self.episode_step[:, None]]

    def step(self, actions):
        return {"salary": 1.0}, False


class Pension(Salary):
    """The same, but the fifth step truly ends it."""

    def step(self, actions):
        return {"salary": 1.0}, self.episode_step == 4
