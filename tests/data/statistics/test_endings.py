import numpy as np
import pytest

import unitylab as ul
from unitylab.data.statistics.endings import end_by_reaching

SPEC = ul.BehaviorSpec([ul.ObservationSpec((1,))], ul.ActionSpec(1))


@pytest.mark.parametrize(
    ("rewards", "terminated", "expected"),
    [
        ([-0.01, -0.01, 1], True, True),  # a goal
        ([0.1, 0.1, -1], True, False),  # a fall
        ([1, 1, 1], True, False),  # paid for living, so the end is a failure
        ([-1, -1, -1], True, True),  # charged for living, so the end is a relief
        ([0, 0, 0], True, True),  # a game with no reward at all
        ([0, 0, 1], False, False),
    ],
)
def test_how_demonstrations_end(rewards, terminated, expected):
    actions = ul.ActionTuple(np.zeros((3, 1)))
    episode = ul.Episode(SPEC, [np.zeros((4, 1))], actions, rewards, terminated=terminated)
    assert end_by_reaching(ul.Episodes([episode])) == expected
