"""Folders that unitylab 0.1.0 wrote."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import unitylab as ul
from tests.experiments.sweep.test_sweep import cell, files_in, returns, statuses
from tests.experiments.version1 import program

SWEEPS = Path(program.__file__).with_name("sweeps")


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SWEEPS, tmp_path / "sweeps"))


def function(name):
    """Not the one that wrote the folders: a run that it makes returns 99."""
    return cell(f"def {name}(seed, **setting): return history_of(99)")[name]


def test_every_kind_of_run_opens_whole(capsys):
    before = files_in(".")
    runs = ul.sweep(function("learn"), seeds=1, settings=program.learning_settings(), folder="learning")
    assert statuses(runs) == ["kept"] * 7 and files_in(".") == before
    assert re.search("Reused 7 of 7 runs.*\nFor 5 settings, .* description", capsys.readouterr().err)
    with ul.open(program.Lamp) as env:
        models = [run.load(env) for run in runs]
        for run, model in zip(runs, models, strict=True):
            stored = json.loads(run.model_path.with_name("seed-0.json").read_text())
            records = [{name: float(value) for name, value in one.items()} for one in stored["records"]]
            for name in records[-1]:
                np.testing.assert_equal(run.history[name], [one.get(name, np.nan) for one in records])
            np.testing.assert_equal(run.history.records, model.history.records)
            assert run.history.marks == model.history.marks and len(records) == 3
            assert run.seconds == stored["seconds"]
            model.train(40)
            assert len(model.history.records) > 3
    assert [model.network.memory.sequence_length for model in models[:2]] == [2, 4]
    assert [list(map(type, model.rewards)) for model in models[2:6]] == [
        [ul.Extrinsic, kind] for kind in (ul.Curiosity, ul.GAIL, ul.RND, ul.RND)
    ]
    assert len(models[3].rewards[1].demos) == len(models[6].cloning.demos) == 4
    assert models[6].curriculum.current["brightness"].name == "dim"


def test_values_that_were_described_alike_find_their_own_runs():
    runs = ul.sweep(function("measure"), seeds=1, settings={"value": program.VALUES[::-1]}, folder="values")
    assert [run.history.latest("steps") for run in runs] == list(range(10))[::-1]


def test_going_on_runs_only_what_is_new_and_changes_no_file():
    before, call = files_in("."), {"seeds": 2, "settings": {"value": [0.10000001, 0.1]}, "folder": "values"}
    assert returns(ul.sweep(function("measure"), **call)) == [0, 99, 99, 99]
    assert statuses(ul.sweep(function("measure"), **call)) == ["kept"] * 4
    assert before.items() < files_in(".").items() and len(list(Path("values").iterdir())) == 1


@pytest.mark.slow
def test_an_object_that_differs_is_not_taken_for_an_old_one():
    settings = [{"network": ul.Network(4, 1, memory=ul.Memory(8, 4))}, {"signal": ul.RND(strength=0.5)}]
    assert returns(ul.sweep(function("learn"), seeds=1, settings=settings, folder="learning")) == [99, 99]


def test_runs_of_several_functions_are_never_mixed_up(capsys):
    call = {"seeds": 1, "settings": {"value": [1]}}
    assert returns(ul.sweep(function("second"), **call, folder="functions")) == [10]
    assert re.search(r"Using second-\w+ for second", capsys.readouterr().err)
    with pytest.raises(ul.UnityLabError, match="3 sweeps .* different functions"):
        ul.sweep(function("third"), **call, folder="functions")
    with pytest.raises(ul.UnityLabError, match="2 sweeps .* versions of a function") as refusal:
        ul.sweep(function("first"), **call, folder="functions")
    offered = re.findall("folder='(.*)'", str(refusal.value))
    assert sorted(returns(ul.sweep(function("first"), **call, folder=one)) for one in offered) == [[0], [20]]


def test_settings_that_cannot_be_told_apart_are_refused_until_the_user_says_which_is_which():
    call = {"seeds": 1, "settings": {"fn": [lambda x: x + 1, lambda x: x + 2]}, "folder": "lambdas"}
    with pytest.raises(ul.UnityLabError, match="only as 'fn=<lambda>'.*Rename") as refusal:
        ul.sweep(function("weigh"), **call)
    names = {int(number): key for key, number in re.findall(r"(\w+) for setting (\d)", str(refusal.value))}
    for file in list(Path("lambdas").rglob("*.json")):
        paid = json.loads(file.read_text())["records"][0]["original_return"]
        file.parent.rename(file.parent.with_name(names[paid]))
    assert returns(ul.sweep(function("weigh"), **call)) == [1, 2]
