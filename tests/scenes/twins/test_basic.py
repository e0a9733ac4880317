import numpy as np
import pytest

import unitylab as ul

STAY, LEFT, RIGHT = range(3)


def walk(action, **options):
    return ul.rollout(ul.open("Basic"), lambda decisions: [action], episodes=1, **options)[0]


@pytest.mark.parametrize(
    ("action", "cells", "totals"),
    [
        (LEFT, [10, 9, 8, 7], {"step": -0.03, "small_goal": 0.1, "large_goal": 0}),
        (RIGHT, list(range(10, 18)), {"step": -0.07, "small_goal": 0, "large_goal": 1}),
    ],
)
def test_each_goal_pays_and_ends_the_episode(action, cells, totals):
    episode = walk(action)
    np.testing.assert_array_equal(episode.obs[0], np.eye(20)[cells])
    assert {name: values.sum() for name, values in episode.terms.items()} == pytest.approx(totals)
    assert episode.terminated


def test_staying_costs_every_step_and_never_ends():
    episode = walk(STAY, max_steps=300)
    assert (len(episode), episode.terminated) == (300, False)
    assert episode.total_reward == pytest.approx(-3)


def test_the_expert_takes_the_large_goal_in_every_episode():
    assert ul.rollout(ul.open("Basic", agents=3), "expert", episodes=9).returns == pytest.approx(0.93)


def test_it_repeats_unitys_recording(samples):
    recorded, played = ul.load_demo(samples / "demos/ExpertBasic.demo")[0], walk(RIGHT)
    # That recording holds the next episode's start where the last observation should be.
    np.testing.assert_array_equal(played.obs[0][:-1], recorded.obs[0][:-1])
    np.testing.assert_allclose(played.rewards, recorded.rewards, atol=1e-6)
