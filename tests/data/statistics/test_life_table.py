from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unitylab.data.statistics.life_table import LifeTable


def moves(*episodes, ended=True, first_age=0):
    """The steps of episodes, each given as its list of rewards."""
    reward = np.concatenate(episodes).astype(float)
    return SimpleNamespace(
        step=np.concatenate([first_age + np.arange(len(one)) for one in episodes]),
        ended=np.concatenate([ended & (np.arange(len(one)) == len(one) - 1) for one in episodes]),
        reward=reward,
        original_reward=2 * reward,
    )


@given(st.lists(st.lists(st.integers(-9, 9), min_size=1, max_size=8), min_size=1, max_size=8))
def test_of_whole_episodes_it_is_the_plain_mean(episodes):
    table = LifeTable()
    table.add(moves(*episodes))
    mean, length = np.mean([sum(one) for one in episodes]), np.mean([len(one) for one in episodes])
    assert table.estimate(often_enough=1) == pytest.approx((mean, 2 * mean, length, 1))


def test_open_episodes_count_for_the_ages_that_they_have_reached():
    table = LifeTable()
    table.add(moves([0, 8]))
    table.add(moves([0, -1, -1], [0, -1, -1], [0, -1, -1], ended=False))
    assert table.estimate() == pytest.approx((0.5, 1, 2.75, 0.25))  # ¼ × 8 + ¾ × −2
    assert table.estimate(step_limit=2).mean_return == pytest.approx(1.25)


def test_the_rest_of_a_known_limit_is_extrapolated_once_enough_of_it_is_seen():
    table = LifeTable()
    table.add(moves([1] * 10, ended=False))
    assert table.estimate(step_limit=200) == pytest.approx((200, 400, 200, 0))
    assert table.estimate(step_limit=201).mean_return == table.estimate().mean_return == 10


def test_ages_before_a_takeover_are_filled_in():
    table = LifeTable()
    table.add(moves([1] * 5, first_age=15))
    assert table.estimate().mean_return == pytest.approx(20)


def test_plenty_of_new_steps_replace_the_old():
    table = LifeTable()
    for pay in (1, 5):
        table.add_from_new_policy(moves(*[[pay]] * 100))
    assert table.estimate().mean_return == 5


@pytest.mark.parametrize(("add", "low", "high"), [("add", 0, 2.5), ("add_from_new_policy", 3, 3.5)])
def test_fewer_endings_at_one_age_speak_for_the_ages_not_seen_again(add, low, high):
    table = LifeTable()
    table.add(moves(*[[1] * length for length in [1] * 200 + [2] * 100 + [3] * 50 + [4] * 50]))
    getattr(table, add)(moves(*[[1]] * 200, ended=False))
    assert low < table.estimate().mean_return - 0.5 < high


def test_a_new_reward_leaves_the_original_and_the_length():
    table = LifeTable()
    table.add(moves([1] * 6))
    table.forget_rewards(reshaped=True)
    table.distrust()
    assert not table
    table.add(moves([-3] * 2, ended=False))
    assert table.estimate().mean_return == pytest.approx(-18)
    assert table.estimate().episode_length == 6
