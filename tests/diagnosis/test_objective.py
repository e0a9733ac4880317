import numpy as np
import pytest
import torch

import unitylab as ul
from tests.support.corridor import Corridor
from unitylab.diagnosis.judging.endings import Endings
from unitylab.diagnosis.judging.objective import Objective
from unitylab.training.rewards.mix import RewardMix


def episode(rewards, terminated):
    steps = len(rewards)
    actions = ul.ActionTuple(discrete=np.zeros((steps, 1)))
    obs = [np.zeros((steps + 1, 1))]
    return ul.Episode(Corridor.spec, obs, actions, rewards, terminated=terminated, interrupted=not terminated)


@pytest.mark.parametrize(
    ("rewards", "terminated", "gamma", "worth"),
    [
        ([1, 2, 4], True, 0.5, 3),
        ([1] * 6, False, 0.9, 10),  # as if it went on for ever
        ([1] * 6, False, 1.0, 6),
        ([0, 0, 0, 0, 0, 32], False, 0.5, 1),  # a final score does not recur
        ([5], False, 0.9, 5),
    ],
)
def test_worth_is_the_return_that_a_learner_expects(rewards, terminated, gamma, worth):
    signals = RewardMix(Corridor.spec, torch.device("cpu"), np.random.default_rng(0))
    signals.replace([ul.Extrinsic(gamma=gamma, strength=2)])
    episodes = ul.Episodes([episode([7], True), episode(rewards, terminated)])
    assert Objective(signals).score(episodes).worths == pytest.approx([14, 2 * worth])


def test_eating_on_the_step_of_dying_is_no_paid_ending_but_a_goal_is():
    rng = np.random.default_rng(0)
    meals = [episode(1.0 * (rng.random(30) < 0.05), True) for _ in range(200)]
    assert any(one.rewards[-1] for one in meals) and not any(map(Endings(meals).pay, meals))
    goal = episode([0, 0, 3], True)
    assert Endings([*meals, goal]).pay(goal) == 3
