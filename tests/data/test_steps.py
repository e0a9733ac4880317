import numpy as np
import pytest

import unitylab as ul
from unitylab.data.names import ByBehavior


def test_rows_are_keyed_by_agent_id():
    decisions = ul.DecisionSteps([[[1], [2]]], [0.5, 1.5], [9, 4], [[[0, 1], [1, 0]]])
    assert (list(decisions), 0 in decisions) == ([9, 4], False)
    assert (decisions[4].obs[0].tolist(), decisions[4].reward) == ([2], 1.5)
    assert decisions[4].action_mask[0].tolist() == [True, False]
    with pytest.raises(KeyError, match="See env.agents"):
        decisions[0]


def test_only_byte_images_are_scaled():
    sensors = [np.full((1, 1, 1, 1), 255, np.uint8), np.full((1, 1, 1, 1), 255.0), np.uint8([[255]])]
    assert [obs.item() for obs in ul.TerminalSteps(sensors, [0], [False], [1]).obs] == [1, 255, 255]


def test_a_bare_name_works_when_it_is_unambiguous():
    teams = ByBehavior({"Ball?team=0": 1, "Striker?team=0": 2, "Striker?team=1": 3})
    assert (teams["Ball"], teams["Striker?team=1"], "Striker" in teams) == (1, 3, False)
    with pytest.raises(ul.UnityLabError, match="ambiguous"):
        teams["Striker"]


@pytest.mark.parametrize("rows", [0, 2])
def test_the_missing_half_of_an_action_has_no_columns(rows):
    actions = ul.ActionTuple(np.zeros((rows, 3)))
    assert (actions.continuous.dtype, actions.discrete.shape) == (np.float32, (rows, 0))
    actions.add_discrete(np.ones((rows, 1)))
    assert (actions.continuous.shape, actions.discrete.dtype) == ((rows, 3), np.int32)


def test_a_lone_number_is_a_shape():
    assert (ul.ObservationSpec(3).shape, ul.ActionSpec(0, 3).discrete_branches) == ((3,), (3,))
