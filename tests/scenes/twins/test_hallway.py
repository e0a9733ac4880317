import numpy as np
import pytest

import unitylab as ul
from unitylab.scenes.twins.hallway import O_CUE, X_CUE


@pytest.fixture(scope="module")
def episodes():
    return ul.rollout(ul.open("Hallway", agents=200), "expert", episodes=200)


def test_the_expert_sees_the_cue_and_always_picks_the_right_goal(episodes):
    assert episodes.mean_return > 0.92
    for episode in episodes:
        tags = episode.obs[0][:, -35:].reshape(-1, 7).any(axis=0)
        assert tags[O_CUE] != tags[X_CUE]
        assert episode.terminated and episode.rewards[-1] == episode.terms["goal"].sum() == 1
        np.testing.assert_allclose(episode.terms["time"][:-1], -6 / 3000, rtol=1e-6)


def test_stacks_start_empty_and_the_clock_counts_ticks(episodes):
    rays, clock = episodes[0].obs
    assert not rays[0, :70].any()
    np.testing.assert_array_equal(rays[1:, :70], rays[:-1, 35:])
    np.testing.assert_allclose(clock[:3] * 3000, [[0, 0, 1], [0, 1, 7], [1, 7, 13]], rtol=1e-6)


def test_always_taking_the_right_hand_goal_is_a_coin_toss():
    env = ul.open("Hallway", agents=400)
    scene = env.scene
    matches = scene.cue_is_x != scene.left_is_x
    scene.bodies[:, 0, :2], scene.heading[:] = (7, 19.7), 0
    ended = env.step(np.ones((400, 1), int)).terminals
    np.testing.assert_allclose(ended.reward, np.where(matches, 1, -0.1))
    np.testing.assert_allclose(ended.terms["wrong_goal"], -0.1 * ~matches)
    assert 0.4 < matches.mean() < 0.6


def test_waiting_costs_one_and_is_interrupted():
    (episode,) = ul.rollout(ul.open("Hallway", agents=1), "idle", episodes=1)
    assert len(episode) == 500 and episode.interrupted
    assert episode.rewards.sum() == pytest.approx(-1)
