"""No `unitylab learn` command destroys earlier work."""

import os
import shutil
from pathlib import Path

import psutil
import pytest
import torch

import unitylab as ul
from tests.cli.learning import RUN, basic, files_in, learn, learning, read_until, write_config
from tests.support.events import scalars_in
from tests.support.held_files import hold_open
from tests.support.players import Build
from tests.support.training import same_weights
from unitylab.experiments.run.reports import Reporter
from unitylab.experiments.run.runner import Run

LATEST = RUN / "Basic/checkpoint.pt"
TWO = [{}, {"name": "Late", "appears_at": 60}]


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    write_config()


@pytest.fixture
def game(tmp_path):
    build = Build(tmp_path / "build")
    yield build
    build.finish()


def at_step(monkeypatch, step, action):
    """Call `action` once, when a model has come that far and before it is saved there."""
    follow, pending = Reporter.follow, [action]

    def following(reporter, lessons):
        if reporter.model.steps >= step and pending:
            pending.pop()()
        return follow(reporter, lessons)

    monkeypatch.setattr(Reporter, "follow", following)


def interrupt():
    raise KeyboardInterrupt


def work_in(folder):
    """Its files, but for logs and the figures that a forced run has gathered so far."""
    passing = ("Player", "run_logs/replacement")
    return {name: data for name, data in files_in(folder).items() if not any(p in name for p in passing)}


def numbered(name="Basic"):
    return sorted(file.name for file in RUN.glob(f"{name}/*-*.pt"))


# One writer at a time.


@pytest.mark.parametrize("flags", [[], ["--force"], ["--resume"]])
def test_a_second_run_is_refused_and_touches_nothing(flags, monkeypatch, capsys):
    seen = []

    def second():
        before = files_in(RUN)
        seen.extend([basic(*flags), files_in(RUN) == before])
        seen.extend([basic("--inference", "--resume"), basic("--run-id=other", "--initialize-from=ppo")])

    write_config(checkpoint_interval=120)
    at_step(monkeypatch, 180, second)
    assert basic() == 0
    assert seen == [1, True, 0, 0]
    assert "Another run is writing to results" in capsys.readouterr().err


def test_a_run_looks_again_once_it_has_the_lock():
    late = Run(ul.read_config("config.yaml").overridden({"env_settings": {"env_path": "Basic"}}))
    assert basic() == 0
    before = files_in(RUN)
    with pytest.raises(ul.UnityLabError, match="holds an earlier run"):
        late.perform()
    assert files_in(RUN) == before


@pytest.mark.parametrize("run_id", ["ppo", "ppo/inner"])
def test_a_failed_start_blocks_nothing(run_id):
    assert learn(f"--run-id={run_id}", env="Basik") == 1
    assert basic() == 0


@pytest.mark.slow
def test_a_killed_run_leaves_no_lock_though_its_player_lives(game, capsys):
    write_config(max_steps=10**8, checkpoint_interval=120)
    with learning("config.yaml", f"--env={game.path}", "--no-graphics") as process:
        read_until(process, lambda line: "Step: 240" in line)
        write_config()
        assert learn("--no-graphics", "--force", env=game.path) == 1
        assert "Another run" in capsys.readouterr().err and game.launches == 1
        children = psutil.Process(process.pid).children()
        try:
            for child in children:  # the player, and the watchdog that would end it
                child.suspend()
            process.kill()
            process.wait()
            assert game.running()
            assert learn("--no-graphics", "--resume", env=game.path) == 0
        finally:
            for child in children:
                child.kill()


# --resume.


def test_without_the_latest_checkpoint_it_goes_on_from_the_highest_number(capsys):
    write_config(max_steps=120, checkpoint_interval=60)
    assert basic() == 0
    before = ul.load(LATEST)
    LATEST.unlink()
    os.utime(RUN / "Basic/Basic-120.pt", (0, 0))  # neither its date nor its name sorts last
    assert basic("--run-id=new", "--initialize-from=ppo") == basic("--resume", "--inference") == 0
    assert capsys.readouterr().out.count("Basic-120.pt") == 2
    write_config(max_steps=132)  # too few more for an update
    assert basic("--resume") == 0
    assert "resuming at step 120" in capsys.readouterr().out
    assert same_weights(ul.load(LATEST), before)


@pytest.mark.parametrize(
    "flags", [["--resume"], ["--resume", "--inference"], ["--initialize-from=ppo", "--force"]]
)
@pytest.mark.parametrize("lost", ["*.pt", "*"])
def test_an_exported_model_alone_is_refused(flags, lost):
    assert basic() == 0
    for file in (RUN / "Basic").glob(lost):
        file.unlink()
    before = files_in(RUN)
    assert basic(*flags) == 1
    assert files_in(RUN) == before


def test_a_run_that_was_killed_before_its_first_checkpoint_starts_again(monkeypatch, capsys):
    at_step(monkeypatch, 60, lambda: shutil.copytree(RUN, "results/killed"))
    assert basic() == 0
    assert basic("--run-id=killed", "--resume", "--inference") == 1
    assert basic("--run-id=killed", "--resume") == 0
    assert "starts untrained" in capsys.readouterr().err


def test_a_damaged_checkpoint_is_refused_and_the_next_is_named(capsys):
    write_config(checkpoint_interval=120)
    assert basic() == 0
    for damaged, following in ((LATEST, "Basic-240.pt"), (RUN / "Basic/Basic-240.pt", "Basic-120.pt")):
        damaged.write_bytes(damaged.read_bytes()[:500])
        before = files_in(RUN)
        assert basic("--resume") == 1
        assert f"{following} is used" in capsys.readouterr().err
        assert files_in(RUN) == before
        damaged.unlink()
    assert basic("--resume") == 0
    assert "resuming at step 120" in capsys.readouterr().out


def test_numbered_checkpoints_of_mlagents_are_recognised(capsys):
    LATEST.parent.mkdir(parents=True)
    torch.save({"Policy": {}}, RUN / "Basic/Basic-500.pt")
    (RUN / "Basic.onnx").write_text("theirs")
    assert basic("--resume") == 1
    assert "ML-Agents" in capsys.readouterr().err
    assert (RUN / "Basic.onnx").read_text() == "theirs"


@pytest.mark.slow
def test_each_behaviour_finds_its_own_checkpoint_or_stops_the_run(game, capsys):
    game.configure(behaviors=TWO)
    assert learn("--no-graphics", env=game.path) == 0
    (RUN / "Late/checkpoint.pt").unlink()
    write_config(max_steps=480)
    assert learn("--no-graphics", "--resume", env=game.path) == 0
    assert capsys.readouterr().out.count("resuming at step 240") == 2

    for file in RUN.glob("Late/*.pt"):
        file.unlink()
    before = (RUN / "Late.onnx").read_bytes()
    write_config(max_steps=720)
    assert learn("--no-graphics", "--resume", env=game.path) == 1
    assert "no checkpoint for Late, only the exported" in capsys.readouterr().err
    assert (RUN / "Late.onnx").read_bytes() == before


# --force.


@pytest.mark.parametrize(
    ("flags", "init_path"), [([], None), (["--initialize-from=ppo"], None), ([], str(LATEST))]
)
def test_the_earlier_run_stays_whole_until_the_first_checkpoint(flags, init_path, monkeypatch):
    write_config(max_steps=600)
    assert basic() == 0
    shutil.copytree(RUN / "Basic", RUN / "Gone", ignore=shutil.ignore_patterns("Basic-*"))
    before, seen = work_in(RUN), []
    at_step(monkeypatch, 240, lambda: seen.append(work_in(RUN)))  # what a kill would leave
    at_step(monkeypatch, 300, lambda: seen.append(numbered()))
    write_config(max_steps=360, checkpoint_interval=240, init_path=init_path)
    assert basic("--force", *flags) == 0
    assert seen == [before, ["Basic-240.pt"]]
    assert numbered() == ["Basic-240.pt", "Basic-360.pt"]
    assert len(list(RUN.glob("Basic/events*"))) == 1 and not (RUN / "run_logs/replacement").exists()
    assert list(scalars_in(RUN / "Basic")["Environment/Cumulative Reward"]) == [120, 240, 360]
    assert ul.read_config(RUN / "configuration.yaml").default_settings.max_steps == 360
    assert bool(files_in(RUN / "Gone")) == bool(flags)  # it might yet appear, and start from its model


def test_after_a_forced_run_was_killed_the_earlier_one_resumes_with_its_curves(monkeypatch):
    assert basic() == 0
    at_step(monkeypatch, 180, lambda: shutil.copytree(RUN, "results/killed"))
    assert basic("--force") == 0
    write_config(max_steps=360, summary_freq=60)
    assert basic("--run-id=killed", "--resume") == 0
    assert list(scalars_in(Path("results/killed/Basic"))["unitylab/episodes"]) == [120, 240, 300, 360]
    assert not Path("results/killed/run_logs/replacement").exists()


def test_a_forced_run_that_stops_early_replaces_only_once_it_has_learned(monkeypatch, capsys):
    assert basic() == 0
    before = files_in(RUN)
    at_step(monkeypatch, 60, interrupt)
    assert basic("--force") == 130
    assert "stays as it was" in capsys.readouterr().out
    assert files_in(RUN) == before
    at_step(monkeypatch, 180, interrupt)
    assert basic("--force") == 130
    assert numbered() == ["Basic-180.pt"]


def test_a_forced_run_that_cannot_save_deletes_nothing(monkeypatch):
    def disk_is_full(descriptor):
        raise OSError(28, "No space left on device")

    assert basic() == 0
    before = work_in(RUN)
    at_step(monkeypatch, 60, lambda: monkeypatch.setattr("os.fsync", disk_is_full))
    assert basic("--force") == 1
    assert work_in(RUN) == before


@pytest.mark.slow
def test_a_game_that_crashes_early_costs_no_earlier_run(game):
    assert learn("--no-graphics", env=game.path) == 0
    before = work_in(RUN)
    for moment in ("start", 5):
        game.configure(exit_at=moment)
        assert learn("--no-graphics", "--force", "--max-lifetime-restarts=0", env=game.path) == 1
        assert work_in(RUN) == before


@pytest.mark.slow
def test_a_late_behaviour_keeps_the_model_that_it_starts_from(game, monkeypatch):
    game.configure(behaviors=TWO)
    assert learn("--no-graphics", env=game.path) == 0
    before, model, seen = files_in(RUN / "Late"), ul.load(RUN / "Late/checkpoint.pt"), []
    at_step(monkeypatch, 150, lambda: seen.extend([numbered("Game"), files_in(RUN / "Late")]))
    write_config({"behaviors": {"Late": {"max_steps": 12}}}, checkpoint_interval=120)
    assert learn("--no-graphics", "--force", "--initialize-from=ppo", env=game.path) == 0
    assert seen == [["Game-120.pt"], before]
    assert numbered("Late") == ["Late-12.pt"] and len(list(RUN.glob("Late/events*"))) == 1
    assert same_weights(ul.load(RUN / "Late/checkpoint.pt"), model)


# Files that another program has open.


@pytest.mark.parametrize(
    ("held", "kept"), [("Basic.onnx", "Basic-360.onnx"), ("checkpoint.pt", "Basic-360.pt")]
)
def test_training_goes_on_past_a_file_that_is_held_open(held, kept, monkeypatch, capsys):
    write_config(max_steps=120)
    assert basic() == 0
    write_config(max_steps=360, checkpoint_interval=120)
    hold_open(monkeypatch, held)
    assert basic("--resume") == 1
    assert f"safe in {RUN / 'Basic' / kept}" in capsys.readouterr().err.splitlines()[-1]
    assert ul.load(RUN / "Basic/Basic-360.pt").steps == 360
    assert ul.load(LATEST).steps == (360 if held == "Basic.onnx" else 120)
    assert (RUN / "Basic/Basic-360.onnx").exists() and not list(RUN.rglob("*.new*"))


@pytest.mark.parametrize("held", ["events.*", "training_status.json", "Basic-240.onnx"])
def test_a_lesser_file_that_is_held_open_costs_only_a_warning(held, monkeypatch, capsys):
    assert basic() == 0
    write_config(max_steps=120)
    hold_open(monkeypatch, held if held != "events.*" else next(RUN.glob("Basic/events*")).name)
    assert basic("--force") == 0
    assert "Warning: Cannot" in capsys.readouterr().err
    assert ul.load(LATEST).steps == 120


def test_a_checkpoint_that_could_not_be_replaced_is_not_resumed_from(capsys):
    assert basic() == 0
    write_config(max_steps=120)
    with pytest.MonkeyPatch.context() as held:
        hold_open(held, "checkpoint.pt")
        assert basic("--force") == 1
    write_config(max_steps=360)
    assert basic("--resume") == 0
    assert "resuming at step 120" in capsys.readouterr().out
    assert not list(RUN.rglob("*.outdated"))


def test_resuming_without_a_parameter_says_so(capsys):
    write_config({"environment_parameters": {"gravity": 15}}, max_steps=120)
    assert learn() == 0
    assert learn("--resume") == 0
    assert "without" not in capsys.readouterr().err
    write_config(max_steps=240)
    assert learn("--resume") == 0
    assert "goes on without gravity" in capsys.readouterr().err
