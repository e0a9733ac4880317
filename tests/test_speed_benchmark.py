"""The speed benchmark still runs. Its figures are not judged here."""

import json
import subprocess
import sys

import numpy as np
import pytest

import unitylab as ul
from benchmarks.speed.report import Row
from tests.support import ROOT
from tests.support.peer import peer  # noqa: F401
from unitylab.adapters import to_sb3
from unitylab.scenes.registry import scene_named

pytestmark = pytest.mark.slow


def test_a_ratio_above_one_is_in_our_favour():
    samples = {"us": [1, 2, 9], "them": [5, 6, 7]}
    assert "| 3.00× | ≥ 3× | met |" in str(Row("work", "s", samples, 3, higher_is_better=False))
    assert "| 0.33× | ≥ 3× | **missed** |" in str(Row("work", "steps/s", samples, 3))


def test_the_command_lists_its_works():
    listing = subprocess.check_output(
        [sys.executable, "-X", "utf8", "-m", "benchmarks.speed", "--help"], cwd=ROOT, encoding="utf-8"
    )
    assert "sac/3DBall.yaml" in listing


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
