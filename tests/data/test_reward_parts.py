import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unitylab as ul
from tests.support.corridor import Corridor, corridor, rightwards, with_tip


def earned(env):
    return ul.rollout(env, rightwards, episodes=40).returns


def test_on_top_keeps_the_reward_in_force_and_replaces_its_namesake():
    env = corridor(with_tip, goal=2, time=0)
    for _ in range(2):
        env.set_reward(ul.OnTop(lambda t: {**t.terms, "tip": t.terms["tip"] / 3}))
    assert earned(env) == pytest.approx(2.4)
    env.set_reward(ul.OnTop(lambda t: 10 * t.reward, name="more"))
    assert earned(env) == pytest.approx(24)
    with pytest.raises(ul.UnityLabError, match="keeps the weights in force"):
        env.set_reward(ul.OnTop(with_tip), goal=1)


def test_a_cap_starts_afresh_in_each_episode():
    env = corridor(with_tip, time=0)
    env.set_reward(ul.OnTop(lambda t, tip=ul.Cap("tip", 0.5): {**t.terms, "tip": tip(t)}))  # noqa: B008
    assert earned(env) == pytest.approx(1.5)


@given(
    st.lists(st.lists(st.integers(-3, 3), min_size=1, max_size=8), min_size=1, max_size=4), st.integers(0, 9)
)
def test_a_cap_limits_gains_and_leaves_costs_however_often_it_is_asked(payments, most):
    def episode(paid):
        actions = ul.ActionTuple(discrete=np.zeros((len(paid), 1)))
        return ul.Episode(Corridor.spec, [np.zeros((len(paid) + 1, 1))], actions, paid, terminated=True)

    episodes, cap = ul.Episodes(map(episode, payments)), ul.Cap("other", most)
    expected = [
        min(most, sum(max(one, 0) for one in paid)) + sum(min(one, 0) for one in paid) for paid in payments
    ]
    assert episodes.rescore(cap).returns.tolist() == episodes.rescore(cap).returns.tolist() == expected


def test_an_audit_in_mid_episode_leaves_a_cap_alone():
    env = corridor(lambda t, wage=ul.Cap("time", 0.03): {"time": wage(t)}, time=-1)  # noqa: B008
    paid = [env.step().decisions.reward[0] for _ in range(5)]
    ul.audit(env, steps=3000)
    assert sum([*paid, *(env.step().decisions.reward[0] for _ in range(5))]) == pytest.approx(0.03)
