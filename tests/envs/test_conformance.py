"""What every kind of environment does. To add a kind, add a way to open it to KINDS."""

import numpy as np
import pytest

import unitylab as ul
from tests.support.mocks import Dial, Slow, Staggered
from tests.support.players import Build

KINDS = {
    "Basic": lambda: ul.open("Basic", agents=3),
    "3DBall": lambda: ul.open("3DBall", agents=3),
    "own scene": lambda: ul.open(Dial),
    "CartPole": lambda: ul.open("gymnasium:CartPole-v1", agents=3),
    "Pendulum": lambda: ul.open("gymnasium:Pendulum-v1", agents=3, max_episode_steps=9),
    "staggered": Staggered,
    "fresh ids": lambda: Staggered(fresh_ids=True),
    "slow": Slow,
}
# The strict player's options, and the number of its processes.
PLAYERS = {
    "player": ({"period": 5, "max_step": 17, "finish_after": [0, 11]}, 1),
    "old player": ({"version": "1.0.0", "package": "1.0.8", "fresh_ids": True, "anonymous": True}, 1),
    "two players": ({"period": 2, "stagger": True, "continuous": 1, "branches": [3, 2]}, 2),
}


@pytest.fixture(params=[*KINDS, *PLAYERS])
def env(request, tmp_path):
    if request.param in PLAYERS:
        options, players = PLAYERS[request.param]
        game = Build(tmp_path / "build", **options)
        request.addfinalizer(game.finish)
        opened = game.open(players=players)
    else:
        opened = KINDS[request.param]()
    with opened:
        opened.reset()
        yield opened


@pytest.fixture
def spec(env):
    (only,) = env.behaviors.values()
    return only


def test_steps_match_the_spec(env, spec):
    for steps in [env.reset(), *(env.step() for _ in range(20))]:
        assert list(steps) == list(env.behaviors)
        for rows in (steps.decisions, steps.terminals):
            assert [obs.shape for obs in rows.obs] == [(len(rows), *s.shape) for s in spec.observation_specs]
            assert {values.dtype for values in (*rows.obs, rows.reward)} == {np.dtype(np.float32)}
            assert np.allclose(sum(rows.terms.values()), rows.reward)
        if len(steps.decisions):
            masks = steps.decisions.action_mask or []
            assert tuple(mask.shape[1] for mask in masks) == spec.action_spec.discrete_branches
    assert env.steps is steps


def test_a_reset_starts_everyone_afresh(env):
    for _ in range(7):
        env.step()
    steps = env.reset()
    assert len(steps.terminals) == 0
    assert steps.decisions.first.all()
    assert {(a.status, a.episode, a.step, a.return_so_far) for a in env.agents} == {("deciding", 0, 0, 0)}


def test_every_agent_is_accounted_for(env):
    count = len(env.agents)
    for _ in range(30):
        steps = env.step()
        assert len(env.agents) >= count
        assert {a.agent_id for a in env.agents if a.status == "deciding"} == set(steps.decisions)
        assert {a.agent_id for a in env.agents if a.just_ended} == set(steps.terminals)
        assert f"{len(env.agents)} agents" in repr(steps)


def test_later_steps_leave_earlier_ones_alone(env):
    earlier = env.step().decisions
    kept = [values.copy() for values in (*earlier.obs, earlier.reward, earlier.agent_id)]
    ul.rollout(env, episodes=2, max_steps=5)
    assert all(map(np.array_equal, kept, (*earlier.obs, earlier.reward, earlier.agent_id)))


@pytest.mark.filterwarnings("ignore:Unity takes its seed only once")
def test_rollouts_are_whole_and_repeat_with_their_seed(env, spec):
    first, again, other = (ul.rollout(env, episodes=5, max_steps=20, seed=seed) for seed in (1, 1, 2))
    assert (len(first), first.spec) == (5, spec)
    for episode in first:
        assert episode.terminated != episode.interrupted
        assert np.allclose(sum(episode.terms.values()), episode.rewards)
    seen = [np.concatenate([episode.obs[0] for episode in run]) for run in (first, again, other)]
    assert np.array_equal(seen[0], seen[1])
    assert not np.array_equal(seen[0], seen[2])


def test_the_mode_stays_until_it_is_changed(env):
    assert env.train_mode is True
    env.reset(train_mode=False)
    env.reset()
    assert env.train_mode is False
    env.train_mode = True
    env.step()
    assert "train_mode=True" in repr(env)


def test_refused_actions_leave_the_step_open(env, spec):
    steps, agents = env.steps, list(env.agents)
    with pytest.raises(ul.UnityLabError, match="shape"):
        env.step(spec.action_spec.empty_action(len(steps.decisions) + 1))
    assert (env.steps is steps, list(env.agents)) == (True, agents)
    assert env.step() is not steps


def test_use_after_close_is_refused(env):
    env.close()
    env.close()
    for use in (env.step, env.reset, lambda: ul.rollout(env), lambda: setattr(env, "train_mode", False)):
        with pytest.raises(ul.UnityLabError, match="is closed. Open it again"):
            use()
    assert "closed" in repr(env)
