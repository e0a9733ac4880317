"""The adaptive schedule, which keeps a solved task solved."""

import numpy as np
import pytest
import torch

import unitylab as ul
from tests.support.training import Match
from unitylab.training.schedules import Settling


def factors(*batches):
    """Each batch of 1,000 rows is its advantages' spread, its number of endings, and its usual reward."""
    settling, found = Settling(), []
    for spread, endings, rewards in batches:
        settling.follow(
            np.resize([-spread, spread], 1000), np.resize(rewards, 1000), np.arange(1000) < endings
        )
        found.append(settling.factor)
    return found


def test_it_falls_and_rises_by_stages_with_the_advantages():
    loud, quiet = (1, 0, [1, 2]), (0.01, 0, [1, 2])
    found = factors(loud, *[quiet] * 8, *[loud] * 4)
    assert found[:3] == pytest.approx([1, 0.7, 0.49])
    assert found[8:] == pytest.approx([0.1, 0.2, 0.4, 0.8, 1])


def test_no_endings_mean_success_where_living_pays_and_failure_where_it_costs():
    assert factors((1, 50, [1]), (1, 1, [1]), (1, 0, [1])) == [1, 0.1, 0.02]
    assert factors((1, 50, [-1]), (0.01, 0, [-1]), (0.01, 5, [-1]), (0.01, 50, [-1])) == [1, 1, 1, 0.7]


def test_shaping_that_only_dents_a_cost_is_no_sign_of_success():
    assert factors((1, 0, [-1.2, -0.8]), (0.01, 0, [-1.2, -0.8])) == [1, 1]
    assert factors((1, 0, [-3, 1]), (0.01, 0, [-3, 1])) == [1, 0.7]


def test_a_new_reward_brings_back_the_full_rate():
    model = ul.PPO(ul.open(Match), network=ul.Network(16), buffer_size=256, batch_size=64)
    model.train(10_240)
    assert model.history[-1]["learning_rate"] < 1e-3
    model.env.set_reward(push=0.01, name=-0.01)
    model.train(256)
    assert model.history[-1]["learning_rate"] == pytest.approx(3e-3)


class Aim(Match):
    """One step, and no other way to learn than to hit ever more closely."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((1,))], ul.ActionSpec(1))

    def reset(self, agents):
        self.cue[agents] = self.uniform(agents, -0.5, 0.5)

    def masks(self):
        return None

    def step(self, actions):
        return {"near": 1 - np.abs(actions.continuous[:, 0] - self.cue)}, True


@pytest.mark.slow
@pytest.mark.parametrize("schedule", ["adaptive", "constant"])
def test_a_trivial_task_stays_solved(schedule):
    falls = []
    for seed in range(3):
        model = ul.PPO(ul.open(Aim, seed=seed), seed=seed, learning_rate_schedule=schedule)
        model.train(300_000)
        returns = model.history["mean_return"]
        assert returns.max() > 0.9  # from 0.64
        falls.append((np.maximum.accumulate(returns) - returns).max())
    assert max(falls) < 0.03 if schedule == "adaptive" else max(falls) > 0.1


def test_a_policy_that_has_never_been_paid_is_left_as_it_is():
    model = ul.PPO(ul.open(Match), rewards=[ul.Extrinsic(strength=0)], buffer_size=128)
    before = [weights.clone() for weights in model.actor.parameters()]
    model.train(256)
    assert all(map(torch.equal, before, model.actor.parameters()))
