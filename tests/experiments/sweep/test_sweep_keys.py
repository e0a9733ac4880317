"""When two settings are the same."""

import functools
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import unitylab as ul
from unitylab.experiments.sweep.keys import keys_of
from unitylab.experiments.sweep.pickling import pickled

NOTEBOOK = """
import dataclasses, enum, functools, math, pathlib, numpy as np, torch, unitylab as ul
class Mode(enum.Enum):
    FAST, SLOW = 1, 2
@dataclasses.dataclass
class Options:
    rate: float = 0.5
class Secret:
    def __init__(self, value): self._value, self._itself = value, self
def calm(t): return 0
def wild(t): return 0
def scaled(factor):
    def reward(t): return t * factor
    return reward
def signal(pay):
    class Mine(ul.RewardSignal):
        def reward(self, batch): return pay
    return Mine()
with ul.open("Basic") as env:
    demos = ul.rollout(env, "expert", episodes=2)
"""

DIFFERENT = [
    "1, '1', True, None, [1], {1}, b'1', 1 + 1e-12",
    "np.zeros(2000), np.eye(1, 2000, 1000)[0], np.zeros((1, 2000)), np.zeros(2000, int)",
    "torch.zeros(3), torch.ones(3)",
    "ul.Network(), ul.Network(normalize=False), *(ul.Network(memory=ul.Memory(n)) for n in (8, 16))",
    "*([ul.Extrinsic(), ul.RND(learning_rate=rate)] for rate in (0.1, 0.2)), [ul.Curiosity()]",
    "ul.Extrinsic(), ul.Extrinsic({'step': 2}), ul.Extrinsic(fn=calm), ul.Extrinsic(fn=wild)",
    "ul.GAIL(demos), ul.GAIL(demos[:1]), ul.GAIL(demos, False), ul.Cloning(demos)",
    "ul.Cloning(demos), ul.Cloning(demos, steps=9)",
    "demos, demos.rescore(step=2), demos[0], demos[0][:3]",
    "*(ul.Curriculum(a=[ul.Lesson(1, n), ul.Lesson(ul.Uniform(0, m))]) for n in (1, 2) for m in (1, 2))",
    "calm, wild, scaled(1), scaled(2), lambda t: 1, lambda t: 2, *(lambda t, k=k: k for k in (1, 2))",
    "functools.partial(calm, 1), functools.partial(calm, 2), math.sqrt, np.sqrt, ul.PPO, ul.SAC",
    "signal(1), signal(2), Options(), Options(0.6), Secret(1), Secret(2), Mode.FAST, Mode.SLOW",
    "pathlib.Path('a'), pathlib.Path('b')",
]


def keys(values, notebook=NOTEBOOK):
    names = {"__name__": "__main__"}
    exec(notebook, names)
    settings = [{"value": value} for value in eval(f"[{values}]", names)]
    before = keys_of(settings)
    assert pickled(settings) and keys_of(settings) == before
    return before


@pytest.mark.parametrize("values", DIFFERENT)
def test_different_values_differ_and_are_found_again(values):
    first = keys(values)
    assert len(set(first)) == len(first) and keys(values, "\n\n" + NOTEBOOK) == first


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("50_000", "5e4"),
        ("0.5", "np.float32(0.5)"),
        ("[1, 2]", "(np.int64(1), 2)"),
        ("dict(a=1, b=2)", "dict(b=2, a=1)"),
        ("ul.Network(128)", "ul.Network(num_layers=2)"),
        ("demos", "demos[0].obs and demos._repr_html_() and demos"),
    ],
)
def test_equal_values_are_one_setting(one, other):
    assert keys(one) == keys(other)


def test_a_named_function_counts_without_its_code():
    assert keys("calm, scaled(1)") == keys("calm, scaled(1)", NOTEBOOK.replace("return 0", "return 1"))


class Lazy:
    def __init__(self):
        self.rate = 1

    @functools.cached_property
    def double(self):
        return 2 * self.rate


def test_looking_at_an_object_does_not_change_it():
    lazy = Lazy()
    assert lazy.double and keys_of([{"a": lazy}]) == keys_of([{"a": Lazy()}])


PLAIN = st.recursive(
    st.none() | st.integers(-2, 2) | st.floats(allow_nan=False) | st.text("1a[,", max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab", max_size=1), inner),
    max_leaves=4,
)


@given(PLAIN, PLAIN)
def test_plain_settings_share_a_key_exactly_when_they_are_equal(one, other):
    assert (keys_of([{"a": one}]) == keys_of([{"a": other}])) == (one == other)


def test_keys_are_part_of_the_format():
    """If one of these changes, folders that users have lose their runs."""
    assert keys("0.1, ul.Network(16, memory=ul.Memory()), [ul.Extrinsic(), ul.RND()], calm, np.ones(2)") == [
        "18fd64f6d9109c2a",
        "593d9a3e1bd5208e",
        "04e006f750fdcf42",
        "57ad9c86436cd4d5",
        "649d8d97a5ed1ed5",
    ]


def test_a_setting_too_deep_to_compare_is_refused():
    deep = []
    for _ in range(5_000):
        deep = [deep]
    with pytest.raises(ul.UnityLabError, match="layers cannot be compared"):
        keys_of([{"layers": deep}])


@pytest.mark.slow
def test_they_are_the_same_in_every_process():
    script = f"""{NOTEBOOK}
import numba
from unitylab.experiments.sweep.keys import keys_of
values = [{", ".join(f"[{values}]" for values in DIFFERENT)}, set("abcdef"), numba.njit(lambda: 1)]
print(keys_of([dict(values=values)]))
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second
