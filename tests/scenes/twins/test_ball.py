import numpy as np
import pytest

import unitylab as ul


def placed(position, config=None):
    """One level cube, with its ball at rest at `position`."""
    env = ul.open("3DBall", agents=1)
    env.reset(config)
    env.scene.rotation[:] = (0, 0, 0, 1)
    env.scene.position[:] = position
    return env


def after(env, decisions, action=(0, 0)):
    for _ in range(decisions):
        steps = env.step([action])
        assert not len(steps.terminals)
    return steps.decisions.obs[0][0]


def test_episodes_start_tilted_with_the_ball_at_rest_above():
    obs = ul.open("3DBall", agents=2000).steps.decisions.obs[0]
    bounds = np.array([np.sin(np.radians(5))] * 2 + [1.5] * 2)
    varied = obs[:, [0, 1, 2, 4]]
    np.testing.assert_allclose(varied.max(axis=0), bounds, rtol=0.02)
    np.testing.assert_allclose(varied.min(axis=0), -bounds, rtol=0.02)
    assert np.abs(np.corrcoef(varied.T) - np.eye(4)).max() < 0.1
    assert (obs[:, 3] == 4).all() and not obs[:, 5:].any()


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("sign", [-1, 1])
def test_the_cube_turns_ten_degrees_a_decision_up_to_its_limit(axis, sign):
    env, action = placed((0, 50, 0), {"gravity": 0}), sign * np.eye(2)[axis]

    def degrees(obs):
        return np.degrees(2 * np.arcsin(obs[:2]))

    assert degrees(after(env, 1, action)) == pytest.approx(10 * action, abs=1e-4)
    assert degrees(after(env, 9, action)) == pytest.approx(30 * action, abs=1e-4)
    assert degrees(after(env, 1, -action)) == pytest.approx(20 * action, abs=1e-4)


@pytest.mark.parametrize("gravity", [4, 105])
def test_gravity_sets_the_fall(gravity):
    assert after(placed((0, 20, 0), {"gravity": gravity}), 1)[6] == pytest.approx(-0.1 * gravity)


@pytest.mark.parametrize("scale", [0.1, 1, 5, 10])
@pytest.mark.parametrize("gravity", [9.81, 200])
def test_any_ball_comes_to_rest_on_a_level_cube(scale, gravity):
    obs = after(placed((1, 4, -1), {"scale": scale, "gravity": gravity}), 20)
    assert obs[2:] == pytest.approx([1, 2.5 + scale / 2, -1, 0, 0, 0], abs=1e-3)


def test_a_ball_rolls_downhill_like_a_solid_sphere():
    env = placed((0, 3, 0))
    early, late = after(env, 1, (0.5, 0))[5:], after(env, 5)[5:]
    assert late[0] < early[0] < 0
    early, late = late, after(env, 5)[5:]
    assert np.linalg.norm(late - early) / 0.5 == pytest.approx(5 / 7 * 9.81 * np.sin(np.radians(5)), rel=0.02)


@pytest.mark.parametrize("position", [(3.1, 4, 0), (0, 4, -3.1), (0, -3.1, 0)])
def test_a_lost_ball_costs_one_and_ends_the_episode(position):
    terminals = placed(position).step().terminals
    assert terminals.reward.tolist() == [-1] and not terminals.interrupted[0]
    assert (terminals.terms["balance"][0], terminals.terms["fall"][0]) == (0, -1)


@pytest.mark.parametrize("name", ["3DBall", "3DBallHard"])
def test_the_expert_scores_100_and_keeps_correcting(name):
    episodes = ul.rollout(ul.open(name, agents=100), "expert", episodes=100)
    assert episodes.returns == pytest.approx(100)
    assert all(episode.interrupted and len(episode) == 1000 for episode in episodes)
    assert episodes[0].actions.continuous[500:].std() > 0.1


def test_the_expert_catches_the_ball_from_even_the_rarest_starts():
    env = ul.open("3DBall", agents=5000)
    expert = env.expert("3DBall")
    for _ in range(50):
        assert not len(env.step(expert(env.steps.decisions)).terminals)


def test_hard_stacks_what_the_easy_scene_shows_oldest_first():
    easy, hard = (ul.rollout(ul.open(name), episodes=30, seed=3) for name in ("3DBall", "3DBallHard"))
    for plain, stacked in zip(easy, hard, strict=True):
        padded = np.vstack([np.zeros((8, 8)), plain.obs[0]])
        windows = np.stack([padded[start : start + 9] for start in range(len(plain) + 1)])
        np.testing.assert_array_equal(stacked.obs[0], windows[..., 2:5].reshape(-1, 27))
        np.testing.assert_array_equal(stacked.obs[1], windows[..., :2].reshape(-1, 18))


def test_one_agents_endings_never_disturb_another():
    def lives(first_agents_action):
        env, seen, endings = ul.open("3DBall", agents=3), [], 0
        env.reset({"scale": ul.Uniform(0.5, 2)})
        for _ in range(150):
            steps = env.step([first_agents_action, (0.1, 0), (0, 0.1)])
            seen.append(steps.decisions.obs[0][1:])
            endings += 0 in steps.terminals
        return np.array(seen), endings

    (calm, few), (wild, many) = lives((0, 0)), lives((1, 1))
    assert few < many
    np.testing.assert_array_equal(calm, wild)
