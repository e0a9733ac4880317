import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unitylab as ul
from unitylab.data.history import History
from unitylab.data.statistics.seeds import band_of
from unitylab.experiments.sweep.results import Run, Sweep, labels_of
from unitylab.views.toolkit.sketch import Sketch


def history(points):
    made = History()
    made.records = [{"steps": steps, "original_return": value} for steps, value in sorted(points.items())]
    return made


def band(*runs):
    return band_of([history(points) for points in runs], "original_return")


@pytest.mark.parametrize(("seeds", "t"), [(3, 4.3027), (5, 2.7764), (31, 2.0423)])
def test_the_interval_is_students(seeds, t):
    result = band(*({10: value} for value in range(seeds)))
    error = np.arange(seeds).std(ddof=1) / np.sqrt(seeds)
    assert (result.high - result.mean) / error == pytest.approx([t], abs=1e-3)


def test_the_mean_stops_with_the_shortest_run():
    result = band({0: 0, 10: np.nan, 20: 2}, {10: 5, 30: 9})
    assert (result.steps.tolist(), result.mean.tolist()) == ([10, 20], [3, 4.5])
    assert (result.low.tolist(), result.high.tolist()) == ([1, 2], [5, 7])
    assert [steps.tolist() for steps, _ in result.strays] == [[0, 10], [20, 30]]


@given(st.lists(st.dictionaries(st.integers(0, 30), st.floats(-9, 9), max_size=6), min_size=1, max_size=4))
def test_the_band_invents_no_steps_and_drops_none(runs):
    result, runs = band(*runs), [points for points in runs if points]
    assert result.seeds == len(runs)
    assert all(min(points) <= step <= max(points) for points in runs for step in result.steps)
    strays = {step for steps, _ in result.strays for step in steps}
    first, last = result.steps.min(initial=99), result.steps.max(initial=-1)
    assert all(step in strays or first <= step <= last for points in runs for step in points)


def test_a_comparison_says_what_its_intervals_are():
    counts = {"one": 1, "two": 2, "three": 3}
    runs = [Run(s, {}, name, history({1: 0, 5 + s: s})) for name, n in counts.items() for s in range(n)]
    comparison = ul.compare(Sweep([*runs, Run(0, {}, "broken", error="No")]))
    for words in ("none from 1 seed", "(range)", "(95%)", "0 of 1 seeds"):
        assert words in repr(comparison) and words in comparison._repr_html_()
    (axes,) = comparison.plot().axes
    assert len(axes.collections) == 2 and axes.get_legend_handles_labels()[1][2] == "three (3 seeds)"
    mixed = ul.compare(old=Sweep(runs[:1]), new=Sweep(runs[:1]), lone=runs[0])
    assert (list(mixed.bands), list(mixed.runs)) == (["old: one", "new: one"], ["lone"])


def test_overlapping_bands_keep_their_colours_and_show_through():
    sketch = Sketch(30, 10)
    sketch.area([(0, 0), (20, 0), (20, 10), (0, 10)], "blue")
    sketch.area([(10, 0), (30, 0), (30, 10), (10, 10)], "orange")
    blue, both, orange = np.array(sketch.to_image(), int)[10, [10, 30, 50]]
    assert blue[:3] == pytest.approx([0x2F, 0x80, 0xD0], abs=6)
    assert blue[0] < both[0] < orange[0] and both[3] > orange[3]


def test_settings_that_print_alike_stay_apart():
    assert labels_of([{"f": lambda: 1}, {"f": lambda: 2}, {}]) == [
        "f=<lambda> #1",
        "f=<lambda> #2",
        "defaults",
    ]
