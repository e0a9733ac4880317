import numpy as np
import pytest

import unitylab as ul
from unitylab.scenes.physics.arena import AGENT, BLOCK, Z
from unitylab.scenes.physics.walking import FORWARD


def test_the_expert_pushes_the_block_to_the_goal():
    episodes = ul.rollout(ul.open("PushBlock", agents=100), "expert", episodes=100)
    print(f"expert: {episodes.mean_return:.3f}")
    assert episodes.mean_return > 4.9
    episode = episodes[0]
    assert episode.terminated and episode.terms["goal"][-1] == episode.terms["goal"].sum() == 5
    np.testing.assert_allclose(episode.terms["time"][:-1], -5 / 5000)


def test_the_goal_stops_the_agent_and_pays_it_nothing():
    env = ul.open("PushBlock", agents=1)
    env.scene.bodies[0, :, :2] = (0, 0), (6, 6)
    for _ in range(20):
        assert not len(env.step([[FORWARD]]).terminals)
    assert env.scene.bodies[0, AGENT, Z] == pytest.approx(-8.35 + 0.5, abs=0.02)


def test_the_high_fan_comes_first_and_sees_only_walls_once_the_agent_has_settled():
    env = ul.open("PushBlock", agents=1)
    env.scene.bodies[0, :, :2] = (0, -2), (0, -6)
    ahead = np.array([[fan[0, -35:-30] for fan in env.step().decisions.obs] for _ in range(4)])
    assert ahead[:3, 0, 3].all()
    np.testing.assert_allclose(ahead[3], [[0, 0, 1, 0, 10.5 / 12], [1, 0, 0, 0, 2.5 / 12]], atol=1e-6)


@pytest.mark.parametrize("scale", [0.5, 2, 4])
def test_agent_block_and_goal_start_apart(scale):
    env = ul.open("PushBlock", agents=500)
    env.reset({"block_scale": scale})
    agent, block = env.scene.bodies[:, AGENT, :2], env.scene.bodies[:, BLOCK, :2]
    assert (np.abs(agent - block).max(axis=1) >= 2.5 + scale / 2).all()
    assert not len(env.step().terminals)


@pytest.mark.parametrize("config", [{"block_drag": 10}, {"dynamic_friction": 1}, {"gravity": 60}])
def test_drag_friction_and_gravity_shorten_a_shove(config):
    def slide(config):
        env = ul.open("PushBlock", agents=1)
        env.reset(config)
        env.scene.bodies[0, :, :2] = (0, 11), (0, 9)
        for action in [0] * 5 + [FORWARD] + [0] * 15:
            env.step([[action]])
        return 9 - env.scene.bodies[0, BLOCK, Z]

    assert 0 < slide(config) < 0.8 * slide({})
