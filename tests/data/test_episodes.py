import numpy as np
import pytest

import unitylab as ul
from unitylab.data.episodes import split_episodes, trajectories_of

SPEC = ul.BehaviorSpec([ul.ObservationSpec((1,), name="clock")], ul.ActionSpec(1))


def episode(steps, spec=SPEC, **changes):
    ticks = np.arange(steps + 1.0)[:, None]
    fields = {"obs": [ticks], "actions": ul.ActionTuple(ticks[:-1] / 10), "rewards": ticks[1:, 0]}
    return ul.Episode(spec, **{**fields, "terminated": True, **changes})


@pytest.fixture
def episodes():
    return ul.Episodes([episode(1), episode(2, terms={"food": [1, 2]}), episode(3, agent_id=7)], name="Clock")


def test_returns(episodes):
    assert (episodes.returns.tolist(), episodes.lengths.tolist()) == ([1, 3, 6], [1, 2, 3])
    assert episodes.mean_return == pytest.approx(10 / 3)
    assert repr(episodes) == "Episodes(3 episodes, 6 steps, mean return 3.333 ± 2.1)"
    assert repr(episodes[-1]) == "Episode(agent 7, 3 steps, return 6, finished)"


def test_slicing_adding_and_filtering_give_episodes(episodes):
    for result, lengths in [
        (episodes[1:], [2, 3]),
        (episodes[2:] + episodes[:1], [3, 1]),
        (episodes[:0] + episodes[1], [2]),
        (episodes.filter(lambda e: e.total_reward != 3), [1, 3]),
        (episodes.filter(lambda e: False), []),
    ]:
        assert (result.lengths.tolist(), result.spec, result.name) == (lengths, SPEC, "Clock")
    assert np.isnan(episodes[:0].mean_return)


def test_only_episodes_that_fit_can_be_joined(episodes):
    other = ul.BehaviorSpec([ul.ObservationSpec((2,), name="pair")], ul.ActionSpec(1))
    with pytest.raises(ul.UnityLabError, match=r"(?s)clock \(1\).*pair \(2\)"):
        episodes + ul.Episodes([episode(1, other, obs=[np.zeros((2, 2))])])
    with pytest.raises(ul.UnityLabError, match="Join sets with"):
        ul.Episodes([episodes, episodes])


def test_a_trimmed_episode_keeps_its_ending_only_with_its_last_step():
    whole = episode(5)
    middle = whole[1:3]
    assert (middle.obs[0][:, 0].tolist(), middle.rewards.tolist()) == ([1, 2, 3], [2, 3])
    assert (middle.outcome, whole[-2:].outcome) == ("unfinished", "finished")
    for steps in (2, slice(3, 3), slice(None, None, 2)):
        with pytest.raises(ul.UnityLabError, match="Trim an episode"):
            whole[steps]


@pytest.mark.parametrize(
    "changes",
    [
        {"obs": [np.zeros((2, 1))]},
        {"actions": ul.ActionTuple(np.zeros((3, 1)))},
        {"terms": {"food": [1]}},
        {"rewards": [[1], [2]], "terms": {"food": [1, 2]}},
    ],
)
def test_rows_must_line_up(changes):
    with pytest.raises(ul.UnityLabError, match=f"{next(iter(changes))}.* must have shape"):
        episode(2, **changes)


def test_transitions_never_cross_from_one_episode_to_the_next(episodes):
    runs = trajectories_of(episodes)
    batch = runs.transitions()
    assert batch.obs[0][:, 0].tolist() == [0, 0, 1, 0, 1, 2]
    assert np.array_equal(batch.next_obs[0], batch.obs[0] + 1)
    assert batch.terminated.nonzero()[0].tolist() == [0, 2, 5]
    assert batch.terms["food"].tolist() == [0, 1, 2, 0, 0, 0]
    assert list(map(repr, split_episodes(SPEC, runs, None))) == list(map(repr, episodes))


def test_byte_images_join_float_images_as_fractions():
    spec = ul.BehaviorSpec([ul.ObservationSpec((1, 1, 1))], ul.ActionSpec(1))
    images = [np.full((2, 1, 1, 1), 51, np.uint8), np.full((2, 1, 1, 1), 7.0)]
    batch = trajectories_of([episode(1, spec, obs=[image]) for image in images]).transitions()
    assert batch.obs[0].ravel().tolist() == pytest.approx([0.2, 7])


def test_a_table_has_a_column_for_each_term(episodes):
    table = episodes.to_frame()
    assert (table["return"].tolist(), table["term/food"].tolist()) == ([1, 3, 6], [0, 3, 0])
