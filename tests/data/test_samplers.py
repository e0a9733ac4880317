import numpy as np
import pytest

import unitylab as ul

FRACTIONS = (np.arange(2000) + 0.5) / 2000


def test_uniform_spans_its_interval():
    assert ul.Uniform(2, 6).quantile(np.array([0, 0.25, 1])).tolist() == [2, 3, 6]


def test_gaussian_has_its_mean_and_spread():
    values = ul.Gaussian(5, 2).quantile(FRACTIONS)
    assert (values.mean(), values.std()) == pytest.approx((5, 2), abs=0.01)


def test_multirange_picks_intervals_by_width():
    values = ul.MultiRange([(0, 1), (5, 5), (10, 13)]).quantile(FRACTIONS)
    assert np.histogram(values, [0, 1, 10, 11, 12, 13])[0].tolist() == [500, 0, 500, 500, 500]


def test_multirange_of_single_points_picks_them_evenly():
    assert ul.MultiRange([(1, 1), (4, 4)]).quantile(FRACTIONS).tolist() == [1] * 1000 + [4] * 1000


@pytest.mark.parametrize(
    ("sampler", "arguments", "message"),
    [
        (ul.Uniform, (2, 1), "smaller first"),
        (ul.Uniform, (0, np.inf), "finite"),
        (ul.Gaussian, (0, -1), "not negative"),
        (ul.MultiRange, ([],), "list of pairs"),
        (ul.MultiRange, ([1, 2],), "list of pairs"),
        (ul.MultiRange, ([(1, 2), (4, 3)],), "smaller first"),
    ],
)
def test_impossible_samplers_are_refused(sampler, arguments, message):
    with pytest.raises(ul.UnityLabError, match=message):
        sampler(*arguments)
