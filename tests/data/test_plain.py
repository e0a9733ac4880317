import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unitylab as ul
from unitylab.data.plain import as_decisions


def spec(*shapes, names=()):
    names = names or [""] * len(shapes)
    sensors = [ul.ObservationSpec(shape, name=name) for shape, name in zip(shapes, names, strict=True)]
    return ul.BehaviorSpec(sensors, ul.ActionSpec(0, (3,)))


@given(
    st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=3), min_size=1, max_size=3),
    st.none() | st.integers(1, 3),
    st.booleans(),
    st.booleans(),
)
def test_every_way_to_give_observations(shapes, rows, as_lists, bare):
    rng = np.random.default_rng(0)
    arrays = [rng.random((rows or 1, *shape), np.float32) for shape in shapes]
    x = [array if rows else array[0] for array in arrays]
    x = [array.tolist() for array in x] if as_lists else x
    decisions = as_decisions(spec(*shapes), x[0] if bare and len(x) == 1 else x)
    assert [array.tolist() for array in decisions.obs] == [array.tolist() for array in arrays]
    assert decisions.action_mask[0].tolist() == [[False] * 3] * (rows or 1)


def test_an_image_of_bytes_runs_from_0_to_1():
    assert as_decisions(spec((1, 2, 2)), np.full((1, 2, 2), 255, np.uint8)).obs[0].max() == 1


def test_sensors_that_no_network_reads_may_be_left_out():
    three = spec((1,), (2,), (0,), names=["reward/speed", "", ""])
    for x in [[5, 6], [[0], [5, 6], []]]:
        assert [array.tolist() for array in as_decisions(three, x).obs] == [[[0]], [[5, 6]], [[]]]


def test_memory_takes_only_decisions():
    decisions = ul.DecisionSteps([[[1, 2]]], [0], [0])
    assert as_decisions(spec((2,)), decisions, has_memory=True) is decisions
    with pytest.raises(ul.UnityLabError, match="has memory"):
        as_decisions(spec((2,)), [1, 2], has_memory=True)


@pytest.mark.parametrize(
    ("shapes", "x", "message"),
    [
        ([(8,)], np.zeros(7), r"\(8,\) for one observation, or \(rows, 8\) for several, not \(7,\)"),
        ([(3, 4, 5)], np.zeros((4, 5, 3)), "channels first"),
        ([(2,)], None, "not None"),
        ([(2,)], "up", "not 'up'"),
        ([(2,)], [[1, 2], [3]], "takes numbers"),
        ([(2,), (2,)], np.zeros((2, 2)), "2 sensors.*not a single ndarray"),
        ([(2,), (3,)], [np.zeros(2)], "not a list of 1"),
        ([(2,), (3,)], [np.zeros((4, 2)), np.zeros(3)], r"hold \[4, 1\] observations"),
    ],
)
def test_what_does_not_fit_is_explained(shapes, x, message):
    with pytest.raises(ul.UnityLabError, match=message):
        as_decisions(spec(*shapes), x)


def test_a_whole_step_is_sent_back_for_its_decisions():
    with pytest.raises(ul.UnityLabError, match="Pass steps.decisions"):
        as_decisions(spec((20,)), ul.open("Basic").reset())
