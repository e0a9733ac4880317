import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import unitylab as ul
from tests.support.builds import eventually, is_running
from unitylab.data.history import History

PRELUDE = """
import os, time, unitylab as ul
from unitylab.data.history import History

def history_of(value):
    history = History()
    history.records.append({"steps": 10, "original_return": value})
    return history
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cell(source):
    """The names that a notebook has after running `source`."""
    names = {"__name__": "__main__"}
    exec(PRELUDE + source, names)
    return names


def returns(runs):
    return [history.latest("original_return") for history in runs.histories]


def statuses(runs):
    return [run.status for run in runs]


def test_a_grid_runs_once_and_only_what_is_added_or_edited_runs_again():
    notebook = cell("SCALE = 1\ndef f(seed, a, b): return history_of(SCALE * (seed + a + b))")
    runs = ul.sweep(notebook["f"], seeds=[5], settings={"a": [10, 20], "b": [100]})
    assert returns(runs) == [115, 125] and list(runs.by_setting()) == ["a=10", "a=20"]
    assert (runs[1].seed, runs[1].setting) == (5, {"a": 20, "b": 100})
    runs = ul.sweep(notebook["f"], seeds=[5, 6], settings=[{"b": 100, "a": 20}])
    assert returns(runs) == [125, 126] and statuses(runs) == ["kept", "new"]
    assert runs.to_frame()[["a", "seed", "original_return"]].values.tolist() == [[20, 5, 125], [20, 6, 126]]
    assert "1 new, 1 kept" in repr(runs) and "1 new, 1 kept" in runs._repr_html_()
    notebook["SCALE"] = 2
    assert returns(ul.sweep(notebook["f"], seeds=[5], settings=[{"a": 20, "b": 100}])) == [250]
    with pytest.raises(ul.UnityLabError, match="no model"):
        runs[0].load()


@pytest.mark.slow
def test_failures_are_reported_and_tried_again():
    fn = cell("""
def f(seed):
    if not os.path.exists("mended"):
        if seed == 1: raise ValueError("<script>bad</script>")
        if seed == 2: print("last words"); os.kill(os.getpid(), 9)
        if seed == 3: return None
    return history_of(int(os.environ["OMP_NUM_THREADS"]))
""")["f"]
    with pytest.warns(ul.UnityLabWarning, match="3 of 4 runs failed"):
        runs = ul.sweep(fn, seeds=4)
    assert returns(runs) == [1] and "in f" in runs[1].traceback and "<script>" not in runs._repr_html_()
    assert "signal 9" in runs[2].error and "last words" in runs[2].traceback
    assert "return model" in runs[3].error and "1 of 4 seeds" in repr(ul.compare(runs))
    Path("mended").touch()
    assert statuses(ul.sweep(fn, seeds=4)) == ["kept", "new", "new", "new"]


@pytest.mark.slow
def test_editing_a_module_or_a_file_that_a_run_read_repeats_it(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    module, data = Path("my_helpers.py"), Path("data.txt")
    module.write_text("BONUS = 1")
    data.write_text("10")
    fn = cell("""
def f(seed):
    import my_helpers
    open("output.txt", "a").write("x"), open("output.txt").read()
    return history_of(my_helpers.BONUS + int(open("data.txt").read()))
""")["f"]
    assert returns(ul.sweep(fn, seeds=1)) == [11]
    Path("output.txt").unlink()
    assert statuses(ul.sweep(fn, seeds=1)) == ["kept"]
    data.write_text("20")
    assert returns(ul.sweep(fn, seeds=1)) == [21]
    module.write_text("BONUS = 300")
    assert returns(ul.sweep(fn, seeds=1)) == [320]


@pytest.mark.slow
def test_rebuilding_a_game_repeats_its_runs():
    data = Path("Game_Data/level0")
    data.parent.mkdir()
    data.write_text("one")
    Path("Game").write_text("#!/bin/sh\n")
    Path("Game").chmod(0o755)
    fn = cell("""
def f(seed):
    try: ul.open("./Game", graphics="none")
    except ul.UnityLabError: return history_of(0)  # it quits at once
""")["f"]
    assert statuses([*ul.sweep(fn, seeds=1), *ul.sweep(fn, seeds=1)]) == ["new", "kept"]
    data.write_text("another")
    assert statuses(ul.sweep(fn, seeds=1)) == ["new"]


def test_kept_runs_are_versioned_json():
    fn = cell("def f(seed): return history_of(float('nan'))")["f"]
    ul.sweep(fn, seeds=1, folder="kept")
    (file,) = Path("kept").rglob("*.json")
    assert json.loads(file.read_text(), parse_constant=pytest.fail)["version"] == 1
    file.write_text(
        '{"version": 1, "seed": 0, "setting": {}, "seconds": 2.0, "model": null, "inputs": {}, '
        '"marks": [[0, "cell", ""]], "records": [{"steps": 3.0, "entropy": "-inf"}]}'
    )
    assert ul.sweep(fn, seeds=1, folder="kept")[0].history.records == [{"steps": 3, "entropy": -np.inf}]
    file.write_text('{"version": 2}')
    with pytest.raises(ul.UnityLabError, match="Upgrade"):
        ul.sweep(fn, seeds=1, folder="kept")
    file.write_text('{"version": 1, "se')
    with pytest.warns(ul.UnityLabWarning, match="damaged"):
        assert statuses(ul.sweep(fn, seeds=1, folder="kept")) == ["new"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seeds": 0}, "at least 1"),
        ({"seeds": [1, 1]}, "all differ"),
        ({"seeds": 10**12}, "at most 10,000"),
        ({"settings": {"a": range(10**12)}}, "at most 10,000"),
        ({"settings": {"a": "text"}}, "list of one"),
        ({"settings": []}, "dict of lists"),
        ({"settings": {"a": [1, 1]}}, "twice"),
        ({"settings": {"seed": [1]}}, "seeds="),
        ({"settings": {"b": [1]}}, "unexpected keyword argument 'b'"),
        ({"settings": {"a": [threading.Lock()]}}, "`a`, which cannot be sent"),
        ({"workers": 0}, "at least 1"),
        ({"address": 6379}, "Ray cluster"),
    ],
)
def test_mistakes_are_named_before_anything_runs(arguments, message):
    with pytest.raises(ul.UnityLabError, match=message):
        ul.sweep(lambda seed, a=0: History(), **arguments)
    assert not list(Path().iterdir())


def test_a_captured_environment_is_named():
    notebook = cell("game = ul.open('Basic')\ndef make(): return ul.PPO(game)\ndef f(seed): return make()")
    with notebook["game"], pytest.raises(ul.UnityLabError, match="`game`.*live environment.*inside"):
        ul.sweep(notebook["f"])


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_stopping_a_script_keeps_finished_runs_and_leaves_no_process(how):
    Path("script.py").write_text(f"""{PRELUDE}
def f(seed):
    if seed and not os.path.exists("pid"):
        with open("pid", "w") as file: file.write(str(os.getpid()))
        time.sleep(100)
    return history_of(seed)
import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
print([run.status for run in ul.sweep(f, seeds=2, workers=1)])
""")
    with subprocess.Popen([sys.executable, "script.py"], stderr=subprocess.DEVNULL) as script:
        assert eventually(lambda: Path("pid").exists() and Path("pid").read_text(), 60)
        os.kill(script.pid, how)
    assert script.returncode == -how
    assert eventually(lambda: not is_running(int(Path("pid").read_text())))
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "['kept', 'new']\n"


@pytest.mark.slow
def test_a_notebook_trains_models_and_finds_them_after_a_restart():
    define = """
import unitylab as ul
def train(seed, network):
    env = ul.open("Basic", seed=seed, agents=8)
    model = ul.PPO(env, seed=seed, network=network, buffer_size=128, batch_size=64)
    model.train(256)
    return model
"""
    call = "runs = ul.sweep(train, seeds=1, settings={'network': [ul.Network(16, 1)]})\n"
    first = [
        define,
        call + "assert runs[0].status == 'new', runs",
        "assert runs[0].load().network.hidden_units == 16",
    ]
    second = [
        "1 + 1",
        "# a comment\n" + define,
        call + "assert runs[0].status == 'kept', runs",
        "ul.compare(runs)",
    ]
    for sources in (first, second):
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
        NotebookClient(notebook).execute()
    assert "<img" in notebook.cells[-1].outputs[0].data["text/html"]
