import os
import subprocess
import sys
import types

import cloudpickle
import pytest

import unitylab as ul
from unitylab.experiments.sweep_identity import fingerprint, pickled

NOTEBOOK = """
import dataclasses, enum, functools, pathlib, numpy as np, unitylab as ul
STEPS = 100
TABLE = np.arange(2000.0)
NAMES = {"a", "b", "c", "d"}
UNUSED = 1
class Mode(enum.Enum):
    FAST = 3
@dataclasses.dataclass
class Options:
    rate: float = 0.5
    @property
    def double(self): return self.rate * 2
class Corridor(ul.Scene):
    def step(self): return super().step() + 7
OPTIONS = Options()
def helper(depth): return helper(depth - 1) if depth else 11
def scaled(factor): return lambda x: x * factor
triple = functools.partial(scaled(33), 1)
def train(seed, size=64):
    inner = [STEPS for _ in "x" if seed in {"p", "q", "r"}]
    return TABLE, NAMES, Mode.FAST, OPTIONS, Corridor, helper(2), triple, ul.Uniform(0, 9), inner
"""


def train_of(source):
    names = {"__name__": "__main__"}
    exec(source, names)
    return names["train"]


def identity(source):
    return fingerprint({"train": train_of(source)})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("100", "101"),
        ("100", "100.0"),
        ("np.arange(2000.0)", "np.arange(2000.0); TABLE[1000] = 0"),
        ('"d"', '"e"'),
        ("FAST = 3", "FAST = 4"),
        ("Options()", "Options(0.6)"),
        ("rate * 2", "rate * 3"),
        ("+ 7", "- 7"),
        ("else 11", "else 12"),
        ("33", "34"),
        ("size=64", "size=65"),
        ("ul.Uniform", "ul.Gaussian"),
    ],
)
def test_an_edit_to_anything_that_it_uses_makes_another_function(old, new):
    assert identity(NOTEBOOK.replace(old, new)) != identity(NOTEBOOK)


def test_comments_unused_values_and_being_pickled_do_not():
    train = train_of(
        "\n\n" + NOTEBOOK.replace("UNUSED = 1", "UNUSED = 2").replace("    inner", "    # why\n    inner")
    )
    pickled(train)
    assert fingerprint({"train": train}) == identity(NOTEBOOK)


@pytest.mark.slow
def test_it_is_the_same_in_every_process():
    script = f"""{NOTEBOOK}
import numba, torch
from unitylab.experiments.sweep_identity import fingerprint
demos = ul.rollout(ul.open("Basic"), "expert", episodes=2)
extras = [ul.Network(8, memory=ul.Memory()), ul.GAIL(demos), torch.ones(3)]
extras += [numba.njit(lambda: 1), pathlib.Path("x")]
print(fingerprint(dict(train=train, extras=extras)))
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second


def test_a_module_that_is_sent_whole_counts_by_its_content(monkeypatch):
    module = types.ModuleType("my_helpers")
    monkeypatch.setitem(sys.modules, "my_helpers", module)
    exec("RATE = 1\ndef rate(): return RATE", vars(module))
    cloudpickle.register_pickle_by_value(module)
    before = fingerprint({"it": module}), fingerprint({"it": module.rate})
    module.RATE = 2
    after = fingerprint({"it": module}), fingerprint({"it": module.rate})
    cloudpickle.unregister_pickle_by_value(module)
    assert not set(before) & set(after)


def test_demonstrations_count_by_their_content():
    with ul.open("Basic") as env:
        demos = ul.rollout(env, "expert", episodes=2)
        before = fingerprint({"demos": demos})
        assert demos[0].obs and demos._repr_html_() and env.step() and pickled(demos)
    assert fingerprint({"demos": demos}) == before != fingerprint({"demos": demos[:1]})
