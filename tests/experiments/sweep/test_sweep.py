import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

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


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_every_call_runs_into_a_folder_of_its_own(capsys):
    fn = cell("def f(seed): return history_of(int(os.environ['PAY']))")["f"]
    with mock.patch.dict(os.environ, PAY="1"):
        first = ul.sweep(fn, seeds=1)
    before = files_in("results")
    with mock.patch.dict(os.environ, PAY="2"):
        second = ul.sweep(fn, seeds=1)
    assert returns(first) + returns(second) == [1, 2] and statuses(second) == ["new"]
    assert before.items() < files_in("results").items()
    assert [first.folder, second[:1].folder] == [Path(f"results/sweeps/f-{n}").resolve() for n in (1, 2)]
    assert "folder='results/sweeps/f-2'" in capsys.readouterr().err
    assert returns(ul.sweep(fn, seeds=1, folder=first.folder)) == [1]
    with pytest.raises(ul.UnityLabError, match="(?s)2 sweeps.*folder='results/sweeps/f-1': 1 run"):
        ul.sweep(fn, seeds=1, folder="results/sweeps")


def test_a_named_folder_runs_only_what_it_lacks(capsys):
    notebook = cell("SCALE = 1\ndef f(seed, a, b): return history_of(SCALE * (seed + a + b))")
    runs = ul.sweep(notebook["f"], seeds=[5], settings={"a": [10, 20], "b": [100]}, folder="mine")
    assert returns(runs) == [115, 125] and list(runs.by_setting()) == ["a=10", "a=20"]
    assert (runs[1].seed, runs[1].setting) == (5, {"a": 20, "b": 100})
    assert "no folder mine yet" in capsys.readouterr().err
    notebook["SCALE"], before = 2, files_in("mine")
    runs = ul.sweep(notebook["f"], seeds=[5, 6], settings=[{"b": 100, "a": 20}], folder="mine")
    assert returns(runs) == [125, 252] and statuses(runs) == ["kept", "new"]
    assert "Reused 1 of 2 runs from mine." in capsys.readouterr().err
    assert before.items() < files_in("mine").items()
    assert runs.to_frame()[["a", "seed", "original_return"]].values.tolist() == [[20, 5, 125], [20, 6, 252]]
    assert "1 new, 1 kept" in repr(runs) and "1 new, 1 kept" in runs._repr_html_()
    with pytest.raises(ul.UnityLabError, match="no model"):
        runs[0].load()
    with pytest.warns(ul.UnityLabWarning, match="made by f, not by lambda"):
        assert returns(
            ul.sweep(lambda seed, a, b: 0, seeds=[5], settings=[runs[0].setting], folder="mine")
        ) == [125]


def test_a_file_added_to_a_folder_of_demonstrations_reaches_the_next_call():
    fn = cell("def f(seed): return history_of(len(ul.load_demo('demos')))")["f"]
    with ul.open("Basic") as env:
        demos = ul.rollout(env, "expert", episodes=2)
    ul.save_demo(demos, "demos/monday.demo")
    assert returns(ul.sweep(fn, seeds=1)) == [2]
    ul.save_demo(demos, "demos/tuesday.demo")
    assert returns(ul.sweep(fn, seeds=1)) == [4]


def test_an_upgrade_of_the_package_reaches_the_next_call(monkeypatch):
    installed = Path("site-packages/unitylab").resolve()
    shutil.copytree(Path(ul.__file__).parent, installed, ignore=shutil.ignore_patterns("*.nb?", "*.js"))
    monkeypatch.syspath_prepend(installed.parent)  # for the workers
    fn = cell("def f(seed): return history_of(getattr(ul, 'RELEASE', 1))")["f"]
    first = ul.sweep(fn, seeds=1)
    with (installed / "__init__.py").open("a") as file:
        file.write("RELEASE = 2\n")
    assert returns(first) + returns(ul.sweep(fn, seeds=1)) == [1, 2]
    assert returns(ul.sweep(fn, seeds=1, folder=first.folder)) == [1]


def test_a_second_call_cannot_write_where_one_is_running():
    fn = cell("""
def f(seed):
    while not os.path.exists("go"): time.sleep(0.01)
    return history_of(seed)
""")["f"]
    with ThreadPoolExecutor() as pool:
        first = pool.submit(ul.sweep, fn, seeds=1, folder="shared")
        try:
            assert eventually(lambda: list(Path("shared").rglob("*.log")))
            with pytest.raises(ul.UnityLabError, match="Another sweep is running"):
                ul.sweep(lambda seed: History(), seeds=1, folder="shared")
        finally:
            Path("go").touch()
    assert statuses([*first.result(), *ul.sweep(fn, seeds=1, folder="shared")]) == ["new", "kept"]


def test_a_folder_that_cannot_be_made_is_named():
    Path("notes.txt").touch()
    with pytest.raises(ul.UnityLabError, match="Cannot write in .*notes.txt"):
        ul.sweep(lambda seed: History(), folder="notes.txt")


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
    with pytest.warns(ul.UnityLabWarning, match="3 of 4 runs failed.*folder='results/sweeps/f-1'"):
        runs = ul.sweep(fn, seeds=4)
    assert returns(runs) == [1] and "in f" in runs[1].traceback and "<script>" not in runs._repr_html_()
    assert "signal 9" in runs[2].error and "last words" in runs[2].traceback
    assert "return model" in runs[3].error and "1 of 4 seeds" in repr(ul.compare(runs))
    Path("mended").touch()
    assert statuses(ul.sweep(fn, seeds=4, folder=runs.folder)) == ["kept", "new", "new", "new"]


def test_kept_runs_are_versioned_json():
    fn = cell("def f(seed): return history_of(float('nan'))")["f"]
    ul.sweep(fn, seeds=1, folder="kept")
    (file,) = Path("kept").rglob("*.json")
    assert json.loads(file.read_text(), parse_constant=pytest.fail)["version"] == 2
    file.write_text(
        '{"version": 1, "seed": 0, "setting": {}, "seconds": 2.0, "model": null, "inputs": {}, '
        '"marks": [[0, "cell", ""]], "records": [{"steps": 3.0, "entropy": "-inf"}]}'
    )
    assert ul.sweep(fn, seeds=1, folder="kept")[0].history.records == [{"steps": 3, "entropy": -np.inf}]
    file.write_text('{"version": 3}')
    with pytest.raises(ul.UnityLabError, match="Upgrade"):
        ul.sweep(fn, seeds=1, folder="kept")
    file.write_text('{"version": 1, "se')
    with pytest.warns(ul.UnityLabWarning, match="damaged"):
        assert statuses(ul.sweep(fn, seeds=1, folder="kept")) == ["new"]
    assert [path.read_text() for path in Path("kept").rglob("*.damaged")] == ['{"version": 1, "se']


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
        ({"folder": 3}, "must be a path"),
        ({"workers": 0}, "at least 1"),
        ({"address": 6379}, "Ray cluster"),
    ],
)
def test_mistakes_are_named_before_anything_runs(arguments, message):
    with pytest.raises(ul.UnityLabError, match=message):
        ul.sweep(lambda seed, a=0: History(), **arguments)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("def make(): return ul.PPO(game)\ndef f(seed): return make()", "game"),
        ("games = {'a': [game]}\ndef f(seed): return history_of(games)", "games"),
        ("def made(mine): return lambda seed: mine\nf = made(game)", "mine"),
    ],
)
def test_a_captured_environment_is_named(source, name):
    notebook = cell(f"game = ul.open('Basic')\n{source}")
    with notebook["game"], pytest.raises(ul.UnityLabError, match=f"`{name}`.*live environment.*inside"):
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
import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)
print([run.status for run in ul.sweep(f, seeds=2, workers=1, folder=(sys.argv[1:] or [None])[0])])
""")
    with subprocess.Popen([sys.executable, "script.py"], stderr=subprocess.PIPE, text=True) as script:
        assert eventually(lambda: Path("pid").exists() and Path("pid").read_text(), 60)
        os.kill(script.pid, how)
        told = script.communicate()[1]
    assert script.returncode == -how
    assert eventually(lambda: not is_running(int(Path("pid").read_text())))
    assert how == signal.SIGKILL or "KeyboardInterrupt: 1 of 2 runs are kept. For the rest, call" in told
    (folder,) = set(re.findall("folder='(.*?)'", told))
    assert subprocess.check_output([sys.executable, "script.py", folder], text=True) == "['kept', 'new']\n"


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
    call = "runs = ul.sweep(train, seeds=1, settings={'network': [ul.Network(16, 1)]}, folder='mine')\n"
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


def test_stored_histories_keep_what_was_logged():
    source = "def f(seed):\n history = history_of(1)\n history.logged.append('tilt')\n return history"
    first = ul.sweep(cell(source)["f"], seeds=1)
    again = ul.sweep(cell(source)["f"], seeds=1, folder=first.folder)
    assert statuses(again) != ["new"] and again.histories[0].logged == first.histories[0].logged == ["tilt"]
