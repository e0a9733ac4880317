import numpy as np
import pytest

import unitylab as ul
from unitylab.data.history import History


def history_of(*records):
    history = History()
    history.records += records
    return history


def test_columns_have_gaps_where_an_update_lacks_them():
    history = history_of({"steps": 1000, "mean_return": 2}, {"steps": 2000})
    assert np.array_equal(history["mean_return"], [2, np.nan], equal_nan=True)
    assert (history.latest("mean_return"), history[-1]) == (2, {"steps": 2000})
    assert history.to_frame().shape == (2, 2)
    assert repr(history) == "History(2 updates, 2,000 steps; columns: steps, mean_return)"
    with pytest.raises(ul.UnityLabError, match="Did you mean 'mean_return'"):
        history["mean_reward"]


def test_a_history_with_little_in_it_still_reads():
    assert (len(History()["steps"]), repr(History())) == (0, "History(no updates yet)")
    assert repr(history_of({"loss": 1})) == "History(1 update; columns: loss)"
