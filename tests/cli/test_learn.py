import json
import re
import sys
from pathlib import Path

import pytest
import torch

import unitylab as ul
from tests.cli.learning import RUN, SMALL, basic, files_in, learn, write_config
from tests.support.events import events_in, scalars_in
from tests.support.training import same_weights
from unitylab.cli.main import main

LATEST = RUN / "Basic/checkpoint.pt"
RETURN = "Environment/Cumulative Reward"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_config()


def test_the_folder_the_lines_and_the_tags(capsys):
    write_config(max_steps=480, summary_freq=100, checkpoint_interval=120, keep_checkpoints=2)
    assert basic() == 0
    printed, files = capsys.readouterr(), files_in(RUN)
    assert not printed.err
    assert {name for name in files if "tfevents" not in name} == {
        *("configuration.yaml", "Basic.onnx", "run_logs/timers.json", "run_logs/training_status.json"),
        *(f"Basic/Basic-{step}.{kind}" for step in (360, 480) for kind in ("pt", "onnx")),
        *("Basic/checkpoint.pt", "run_logs/run.lock"),
    }
    status = json.loads(files["run_logs/training_status.json"])
    assert [entry["steps"] for entry in status["Basic"]["checkpoints"]] == [360, 480]
    assert ul.read_config(RUN / "configuration.yaml").env_settings.num_areas == 3
    assert ul.load(RUN / "Basic/Basic-360.pt").steps == 360

    found = scalars_in(RUN / "Basic")
    said = {int(s): float(r) for s, r in re.findall(r"Step: (\d+)\..*Mean Reward: (\S+)\. ", printed.out)}
    assert list(said) == [100, 200, 300, 400, 480]
    assert found[RETURN] == pytest.approx(said, abs=1e-3)
    assert list(found["Policy/Learning Rate"]) == [200, 300, 400, 480]  # the periods with an update
    assert found["Policy/Learning Rate"][200] == pytest.approx(3e-4 * (1 - 120 / 480))
    histogram = events_in(RUN / "Basic").Histograms(f"{RETURN}_hist")[0].histogram_value
    assert histogram.sum / sum(histogram.bucket) == pytest.approx(found[RETURN][100], abs=1e-5)


def test_it_learns_exactly_what_a_notebook_would():
    assert basic() == 0
    (model,) = ul.from_config("config.yaml", ul.open("Basic", agents=12, seed=1), seed=1).values()
    model.train(240)
    assert same_weights(model, ul.load(LATEST))


def test_even_checkpoints():
    write_config(even_checkpoints=True, keep_checkpoints=2)
    assert basic() == 0
    assert sorted(file.name for file in RUN.glob("Basic/Basic-*.pt")) == ["Basic-120.pt", "Basic-240.pt"]


def test_resuming_takes_the_edited_file_and_keeps_what_was_learned(capsys):
    signals = {"extrinsic": {}, "rnd": {"network_settings": {"hidden_units": 8}}}
    write_config(reward_signals=signals)
    assert basic() == 0
    before = ul.load(LATEST)
    assert basic("--resume") == 0
    assert "raise it and resume" in capsys.readouterr().out
    after = ul.load(LATEST)
    for part in (lambda m: m.optimizer.state_dict(), lambda m: m.rewards["rnd"].state_dict()["networks"]):
        torch.testing.assert_close(part(after), part(before), rtol=0, atol=0)
    assert same_weights(before, after)

    signals["extrinsic"] = {"gamma": 0.5}
    changed = {**SMALL["hyperparameters"], "learning_rate": 0.01}
    write_config(max_steps=480, hyperparameters=changed, reward_signals=signals)
    assert basic("--resume") == 0
    model = ul.load(LATEST)
    assert model.history["steps"].tolist() == [120, 240, 360, 480]
    assert model.history[2]["learning_rate"] == pytest.approx(0.01 / 4)
    assert model.rewards["extrinsic"].gamma == 0.5
    assert list(scalars_in(RUN / "Basic")[RETURN]) == [120, 240, 360, 480]


def test_going_back_to_an_earlier_checkpoint_redraws_the_curve():
    write_config(max_steps=360, checkpoint_interval=120, summary_freq=60)
    assert basic() == 0
    LATEST.write_bytes((RUN / "Basic/Basic-120.pt").read_bytes())
    write_config(max_steps=240, summary_freq=120)
    assert basic("--resume") == 0
    assert list(scalars_in(RUN / "Basic")["unitylab/episodes"]) == [60, 120, 240]


@pytest.mark.parametrize(
    "change",
    [
        {"network_settings": {"hidden_units": 9}},
        {"network_settings": {"hidden_units": 8, "normalize": True}},
        {"trainer_type": "sac", "hyperparameters": {}},
    ],
)
def test_resuming_with_other_networks_is_refused_and_spoils_nothing(change, capsys):
    assert basic() == 0
    before = files_in(RUN)
    write_config(**change)
    assert basic("--resume") == 1
    assert "The checkpoint of Basic" in capsys.readouterr().err
    assert files_in(RUN) == before


def test_initialize_from_and_init_path():
    write_config(checkpoint_interval=120)
    assert basic() == 0
    for number, (init_path, flags, source) in enumerate(
        [
            (None, ["--initialize-from=ppo"], LATEST),
            ("Basic-120.pt", ["--initialize-from=ppo"], RUN / "Basic/Basic-120.pt"),
            (str(LATEST), [], LATEST),
        ]
    ):
        write_config(max_steps=12, init_path=init_path)  # too few for an update
        assert basic(f"--run-id=from/{number}", *flags) == 0
        model = ul.load(f"results/from/{number}/Basic/checkpoint.pt")
        assert (model.steps, len(model.history)) == (12, 0)
        assert same_weights(model, ul.load(source))


def test_inference_plays_the_saved_model_and_writes_nothing(capsys):
    faster = {**SMALL["hyperparameters"], "learning_rate": 0.03}
    write_config(max_steps=1200, summary_freq=1200, hyperparameters=faster)
    assert basic() == 0
    before = files_in(RUN)
    assert basic("--inference") == 1
    assert "add --resume" in capsys.readouterr().err
    assert basic("--inference", "--resume", "--deterministic") == 0
    expected = ul.load(LATEST, ul.open("Basic")).evaluate(1).mean_return
    assert f"Mean Reward: {expected:.3f}. Std of Reward: 0.000. Not Training." in capsys.readouterr().out
    assert files_in(RUN) == before


def test_an_earlier_run_needs_force_and_survives_a_mistyped_command(capsys):
    assert basic() == 0
    (RUN / "notes.txt").write_text("mine")
    before = files_in(RUN)
    assert basic() == 1
    assert "--resume to go on with it or --force" in capsys.readouterr().err
    assert learn("--force", env="Basik") == 1
    assert "Did you mean 'Basic'" in capsys.readouterr().err
    assert files_in(RUN) == before
    write_config(max_steps=120)
    assert basic("--force") == 0
    assert [file.name for file in RUN.glob("Basic/*-*.pt")] == ["Basic-120.pt"]
    assert len(list(RUN.glob("Basic/events*"))) == 1
    assert (RUN / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--force", "--run-id=.."], "must name a folder inside"),
        (["--force", "--results-dir=.", "--run-id=thesis"], "not a run's folder"),
        (["--results-dir=.", "--run-id=config.yaml"], "Cannot use"),
        (["--resume"], "found no run"),
        (["--initialize-from=other"], "found no run"),
        (["--torch-device=abacus"], "cannot be used here"),
        (["--num-envs=0"], "num_envs"),
        (["--num-runs=0"], "--num-runs goes from 1"),
    ],
)
def test_refusals_write_nothing(flags, cause, capsys, tmp_path):
    Path("thesis").mkdir()
    Path("thesis/configuration.yaml").touch()
    before = files_in(tmp_path)
    assert learn(*flags, env="Basic") == 1
    assert cause in capsys.readouterr().err
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("with_status", [True, False])
def test_a_folder_of_mlagents_is_recognised(with_status, capsys):
    LATEST.parent.mkdir(parents=True)
    torch.save({"Policy": {}}, LATEST)
    if with_status:
        (RUN / "run_logs").mkdir()
        (RUN / "run_logs/training_status.json").write_text('{"metadata": {"mlagents_version": "1.1.0"}}')
    for flags in (["--resume"], ["--run-id=new", "--initialize-from=ppo"]):
        assert basic(*flags) == 1
        assert re.search("ML-Agents.*ul.OnnxPolicy", capsys.readouterr().err)


@pytest.mark.parametrize("module", ["onnx", "tensorboard.summary.writer.record_writer"])
def test_a_missing_extra_is_reported_before_anything_opens(module, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, module, None)
    assert learn(env="no/such/build") == 1
    assert f"pip install {module.partition('.')[0]}" in capsys.readouterr().err


def test_flags_that_cannot_act_are_named(capsys):
    assert basic("--time-scale=1", "--no-graphics", "--torch", "--deterministic", "--env-args", "--x") == 0
    said = capsys.readouterr().err
    assert "env_args, no_graphics, time_scale: no effect, as Basic is no Unity player" in said
    assert "--torch" in said
    assert "deterministic acts only with --inference" in said


def test_a_runs_own_configuration_file_repeats_it():
    assert basic() == 0
    assert main(["learn", str(RUN / "configuration.yaml"), "--run-id=again"]) == 0
    assert same_weights(ul.load(LATEST), ul.load("results/again/Basic/checkpoint.pt"))


def test_a_failure_while_saving_leaves_the_last_checkpoint_whole(monkeypatch):
    assert basic() == 0
    before = LATEST.read_bytes()
    write_config(max_steps=480)

    def disk_is_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", disk_is_full)
    monkeypatch.setattr("unitylab.experiments.run.results.RunFolder.start", lambda *_: None)
    assert basic("--resume") == 1
    assert LATEST.read_bytes() == before
