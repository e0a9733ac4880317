"""The speed benchmark still runs. Its figures are not judged here."""

import json
import sys

import numpy as np
import pytest

import unitylab as ul
from benchmarks.speed.report import Row
from tests.support.peer import peer  # noqa: F401
from unitylab.adapters import to_sb3
from unitylab.scenes.registry import scene_named

pytestmark = pytest.mark.slow


def test_a_ratio_above_one_is_in_our_favour():
    samples = {"us": [1, 2, 9], "them": [5, 6, 7]}
    assert "| 3.00× | ≥ 3× | met |" in str(Row("work", "s", samples, 3, higher_is_better=False))
    assert "| 0.33× | ≥ 3× | **missed** |" in str(Row("work", "steps/s", samples, 3))


def test_the_command_prints_its_heading_and_the_chosen_work(monkeypatch, capsys):
    from benchmarks.speed import __main__ as command

    works = {name: lambda rounds, name=name: [Row(name, "s", {"us": [rounds]})] for name in ("Cats", "Dogs")}
    monkeypatch.setattr(command, "WORKS", works)
    monkeypatch.setattr(sys, "argv", ["speed", "cat", "--rounds", "2"])
    command.main()
    table = capsys.readouterr().out
    assert f"unitylab {ul.__version__}" in table and "| Cats | us: 2 s" in table and "Dogs" not in table


def test_both_trainers_take_a_lap_and_export_it(peer, tmp_path):  # noqa: F811
    from benchmarks.speed.trainers import MLAgents, Ours
    from benchmarks.speed.training import model_for

    config, env = tmp_path / "config.yaml", ul.open("Basic")
    settings = {"trainer_type": "ppo", "hyperparameters": {"batch_size": 32, "buffer_size": 128}}
    config.write_text(json.dumps({"behaviors": {"Basic": settings}}))
    with MLAgents(config, "Basic") as theirs:
        for name, trainer in {"ours": Ours(model_for(config, env)), "theirs": theirs}.items():
            lap = trainer.lap()
            assert lap.steps >= 128 and 0 <= lap.adapter_seconds < lap.seconds
            trainer.export_onnx(tmp_path / f"{name}.onnx")
            assert len(ul.rollout(env, ul.OnnxPolicy(tmp_path / f"{name}.onnx"), episodes=2)) == 2


def test_stable_baselines_gets_the_same_game_as_through_to_sb3():
    from benchmarks.speed.sb3 import Unchecked

    bare, usual = Unchecked(scene_named("3DBall"), 4), to_sb3(ul.open("3DBall", agents=4))
    usual.seed(0)
    np.testing.assert_array_equal(bare.reset(), usual.reset())
    endings = 0
    for actions in np.random.default_rng(0).uniform(-1, 1, (60, 4, 2)).astype(np.float32):
        outcome = bare.step(actions)
        np.testing.assert_equal(outcome, usual.step(actions))
        endings += outcome[2].sum()
    assert endings
