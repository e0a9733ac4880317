"""Every release must open the result folders in version1/results/, which are never made again.

Commit 83629eb wrote them, with `unitylab learn CONFIG --env build/Game.x86_64 --no-graphics --seed 1`. Each
folder's configuration.yaml is its CONFIG. The build was the strict player, set up as in GAMES, and
scripted.demo is two episodes of random play in it. Game-300.pt and Game-300.onnx were byte for byte the
latest files, so they are left out to save room, and put back here.
"""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

import unitylab as ul
from tests.support.events import scalars_in
from tests.support.players import Build
from tests.support.training import same_weights, weights
from unitylab.cli.main import main

FOLDER = Path(__file__).parents[1] / "version1/results"
GAMES = {
    "camera": {"camera": {"shape": [1, 20, 20]}},
    "imitation": {"continuous": 1, "branches": [2]},
    "sac": {},
}
SIGNALS = {"extrinsic": 1.0, "gail": 0.5, "curiosity": 0.2, "rnd": 0.1}
every_run = pytest.mark.parametrize("name", GAMES)


@pytest.fixture
def game(name, tmp_path, monkeypatch):
    """The run's folder and its game, in the working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    folder = shutil.copytree(FOLDER / name, Path("results", name))
    shutil.copy(folder / "Game/checkpoint.pt", folder / "Game/Game-300.pt")
    shutil.copy(folder / "Game.onnx", folder / "Game/Game-300.onnx")
    shutil.copy(FOLDER / "scripted.demo", tmp_path)
    build = Build(tmp_path / "build", behaviors=[GAMES[name]])
    yield build
    build.finish()


def learn(name, max_steps, *flags):
    config = ul.read_config(FOLDER / name / "configuration.yaml")
    Path("config.yaml").write_text(
        config.overridden({"behaviors": {"Game": {"max_steps": max_steps}}}).to_yaml()
    )
    return main(["learn", "config.yaml", *flags])


def latest(name, results=Path("results")):
    return results / name / "Game/checkpoint.pt"


def numbers_in(file):
    """Every float in a save's arrays, read without the code under test."""
    found = []

    def collect(node):
        if node.get("$") == "array" and np.dtype(node["of"][1]).kind == "f":
            found.append(np.frombuffer(archive.read(f"arrays/{node['of'][0]}"), node["of"][1]))

    with zipfile.ZipFile(file) as archive:
        json.loads(archive.read("unitylab.json"), object_hook=lambda node: collect(node) or node)
    return set(np.concatenate(found).tolist())


@every_run
def test_it_loads_whole(name, tmp_path):
    model = ul.load(latest(name, FOLDER))
    assert model.steps == 300 and model.history
    model.save(tmp_path / "again.ul")
    assert numbers_in(latest(name, FOLDER)) <= numbers_in(tmp_path / "again.ul")


def test_between_them_they_have_every_part():
    camera, imitation, sac = (ul.load(latest(name, FOLDER)) for name in GAMES)
    assert (1, 20, 20) in [sensor.shape for sensor in camera.spec.observation_specs]
    assert imitation.network.memory.memory_size == 4
    assert {name: imitation.rewards[name].strength for name in imitation.rewards.names} == SIGNALS
    assert len(imitation.cloning.demos) == len(imitation.rewards["gail"].demos) == 2
    assert imitation.curriculum.lesson_numbers == {"level": 1}
    assert isinstance(sac, ul.SAC) and sac.hyperparameters.save_replay_buffer


@pytest.mark.slow
@every_run
def test_it_acts_as_the_model_that_was_exported_then(name, game, monkeypatch):
    monkeypatch.setenv("DISPLAY", "unused")  # the strict player only pretends to draw

    def actions_of(policy, **options):
        with game.open(graphics="window") as env:  # or the camera would show nothing
            return ul.rollout(env, policy, episodes=1, **options)[0].actions

    then = actions_of(ul.OnnxPolicy(FOLDER / name / "Game.onnx", deterministic=True))
    now = actions_of(ul.load(latest(name)), deterministic=True)
    assert now.continuous == pytest.approx(then.continuous, abs=1e-5)
    assert now.discrete.tolist() == then.discrete.tolist()


@pytest.mark.slow
@every_run
def test_it_resumes(name, game):
    before = ul.load(latest(name))
    assert learn(name, 300, "--resume") == 0  # no step is left, so it writes back what it took in
    assert same_weights(ul.load(latest(name)), before)
    assert numbers_in(latest(name, FOLDER)) <= numbers_in(latest(name))

    shutil.copy(latest(name, FOLDER), f"results/{name}/Game/Game-300.pt")
    latest(name).unlink()
    assert learn(name, 600, "--resume") == 0
    after = ul.load(latest(name))
    assert after.steps == 600
    assert after.history.records[: len(before.history)] == before.history.records
    assert 0 < (weights(after) - weights(before)).abs().median() < 0.01
    curves = scalars_in(Path("results", name, "Game"))
    assert list(curves["Environment/Cumulative Reward"]) == list(range(60, 601, 60))
    if name == "imitation":
        # Progress has fallen back to a half, so only the checkpoint knows that the first lesson is over.
        assert curves["Environment/Lesson Number/level"][360] == 1
        assert not [mark for mark in after.history.marks if mark.kind == "lesson" and mark.steps > 300]
        assert game.journal("parameter")[-1]["value"] == 5
        for loss in ("GAIL", "Curiosity Forward", "RND", "Pretraining"):
            assert list(curves[f"Losses/{loss} Loss"]) == list(range(60, 601, 60))


@pytest.mark.slow
@every_run
def test_another_run_starts_from_it(name, game):
    assert learn(name, 3, "--run-id=new", f"--initialize-from={name}") == 0  # too few for an update
    model, source = ul.load(latest("new")), ul.load(latest(name))
    assert (model.steps, len(model.history)) == (3, 0)
    assert same_weights(model, source)
    if name == "imitation":
        assert game.journal("parameter")[0]["value"] == 1
        for signal in ("gail", "curiosity", "rnd"):
            networks = (one.rewards[signal].state_dict()["networks"] for one in (model, source))
            torch.testing.assert_close(*networks, rtol=0, atol=0)
