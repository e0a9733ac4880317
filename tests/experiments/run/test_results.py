from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

import unitylab as ul
from unitylab.experiments.run.results import RunFolder, folder_name

NAMES = st.text(max_size=16) | st.text("./\\%2EF: ", max_size=6)


@given(NAMES, NAMES)
def test_a_behaviour_gets_one_folder_of_its_own_inside_the_run(first, second):
    name = folder_name(first)
    assert PurePosixPath(name).parts == PureWindowsPath(name).parts == (name,)
    assert name.strip(". ") == name or name.startswith(" ")
    assert (name == folder_name(second)) == (first == second)


def test_usual_names_are_kept_and_the_runs_own_are_not_taken():
    assert [folder_name(name) for name in ("3DBall", "My Behavior", "球")] == ["3DBall", "My Behavior", "球"]
    assert folder_name("run_logs") != "run_logs"


@pytest.mark.parametrize("run_id", ["", ".", "..", "a/../..", "a\\..", "/tmp", "C:\\runs", ".. ", " "])
def test_a_run_id_must_lead_inside_the_results(run_id):
    with pytest.raises(ul.UnityLabError, match="must name a folder inside"):
        RunFolder("results", run_id)


def test_clearing_deletes_only_what_a_run_writes(tmp_path):
    ours = [
        "B.onnx",
        "B/checkpoint.pt",
        "B/B-5.pt",
        "B/B-5.onnx",
        "run_logs/timers.json",
    ]
    theirs = ["notes.txt", "best.onnx", "B/B-best.onnx", "inner/B/checkpoint.pt", "../outside/B-5.pt"]
    run = tmp_path / "run"
    for name in ours + theirs:
        (run / name).parent.mkdir(parents=True, exist_ok=True)
        (run / name).touch()
    (tmp_path / "outside/events.out.tfevents.1").touch()
    (run / "link").symlink_to(tmp_path / "outside")
    RunFolder(tmp_path, "run").clear()
    assert [name for name in ours + theirs if (run / name).exists()] == theirs
    assert (tmp_path / "outside/events.out.tfevents.1").exists()
