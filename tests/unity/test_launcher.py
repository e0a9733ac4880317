import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests.support import ROOT, require
from tests.support.builds import eventually, fake_build, is_running
from unitylab.data.errors import SimulationError, UsageError
from unitylab.unity import display
from unitylab.unity.launcher import Launcher

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses shell scripts and Xvfb")

PRINT_ARGUMENTS = r'printf "%s\n" "$@"'
WRITE_LOG = 'while [ "$1" != -logFile ]; do shift; done; echo "run $$" > "$2"'
STUCK_WRAPPER = "trap '' TERM INT HUP; sleep 60 & echo $! $DISPLAY; wait"
# Opens the display through Xlib, as Unity does, and prints its name and colour depth.
NEEDS_X = f"""exec {sys.executable} -c '
import ctypes, os, sys
x = ctypes.CDLL("libX11.so.6")
x.XOpenDisplay.restype = ctypes.c_void_p
screen = x.XOpenDisplay(None) or sys.exit("no display")
print(os.environ["DISPLAY"], x.XDefaultDepth(ctypes.c_void_p(screen), 0))'"""


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """No display, and logs inside the test's own folder."""
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def xvfb():
    require(shutil.which("Xvfb"), "Xvfb is not on PATH")


@pytest.fixture
def launcher(tmp_path):
    with contextlib.ExitStack() as closing:

        def make(script="exit", graphics="none", args=(), name=None):
            made = Launcher(fake_build(tmp_path / "Game.x86_64", script), graphics, args, name)
            closing.callback(made.close)
            return made

        yield make


def run(launcher, index=0):
    player = launcher.start(5005, index)
    player.stop(20)
    return player


def children():
    return set(Path(f"/proc/self/task/{os.getpid()}/children").read_text().split())


def x_files(name):
    return [
        path for path in (f"/tmp/.X11-unix/X{name[1:]}", f"/tmp/.X{name[1:]}-lock") if Path(path).exists()
    ]


def test_making_a_launcher_starts_and_writes_nothing(launcher, tmp_path, xvfb):
    before = children()
    assert launcher(graphics="auto").graphics == "virtual"
    assert children() <= before
    assert [path.name for path in tmp_path.iterdir()] == ["Game.x86_64"]


def test_graphics_are_checked_against_the_computer(launcher, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert launcher(graphics="auto").graphics == "none"
    for graphics, message in [
        ("window", "needs a display"),
        ("virtual", "needs Xvfb"),
        ("virtal", "'virtual'"),
    ]:
        with pytest.raises(UsageError, match=message):
            launcher(graphics=graphics)
    monkeypatch.setenv("DISPLAY", ":7")
    assert launcher(graphics="auto").graphics == "window"
    assert launcher(graphics="auto", args=["-nographics"]).graphics == "none"
    monkeypatch.delenv("DISPLAY")
    monkeypatch.setattr(display, "this_system", lambda: "macOS")
    assert launcher(graphics="auto").graphics == "window"
    with pytest.raises(UsageError, match="for Linux"):
        launcher(graphics="virtual")


def test_arguments_arrive_untouched_by_a_shell(launcher, monkeypatch):
    player = run(launcher(PRINT_ARGUMENTS, args=["a b", "$HOME; *"]))
    common = ["--mlagents-port", "5005", "-logFile"]
    expected = ["-nographics", "-batchmode", *common, str(player.log), "a b", "$HOME; *"]
    assert player.log_tail().splitlines() == expected
    monkeypatch.setenv("DISPLAY", ":7")
    assert run(launcher(PRINT_ARGUMENTS, "window")).log_tail().splitlines()[:-1] == common


@pytest.mark.parametrize("args", [["--mlagents-port", "1"], ["-logFile", "a", "-logfile", "b"]])
def test_arguments_that_clash_are_refused(launcher, args):
    with pytest.raises(UsageError, match=args[0]):
        launcher(args=args)


def test_proxies_are_kept_from_the_player(launcher, monkeypatch):
    for name in ["HTTP_PROXY", "https_proxy", "grpc_proxy", "OTHER"]:
        monkeypatch.setenv(name, "set")
    assert run(launcher('echo "$HTTP_PROXY,$https_proxy,$grpc_proxy,$OTHER"')).log_tail() == ",,,set"


@pytest.mark.parametrize("args", [[], ["-logfile", "logs/mine.txt"]])
def test_every_launch_keeps_a_log_of_its_own(launcher, tmp_path, args):
    made = launcher(WRITE_LOG, args=args, name="../a b")
    players = [run(made, index) for index in (0, 1, 0, 0)]
    made.close()
    assert [player.log.read_text() for player in players] == [f"run {player.pid}\n" for player in players]
    assert all(player.log.parent.parent == tmp_path for player in players)
    assert (players[0].log == tmp_path / "logs" / "mine.txt") == bool(args)


def test_two_people_with_one_build_have_different_logs(launcher):
    assert run(launcher()).log != run(launcher()).log


@pytest.mark.parametrize("file", [["-"], ["/dev/stdout"], []])
def test_a_log_sent_to_the_console_is_kept_too(launcher, file):
    player = run(launcher('echo "$@"', args=["-logFile", *file, "-x"]))
    assert player.log.read_text().endswith("5005 -logFile - -x\n")
    assert player.log_tail() == player.log.read_text().strip()


def test_a_loader_error_shows_and_an_old_log_does_not(launcher, tmp_path):
    (tmp_path / "old.log").write_text("yesterday")
    player = run(launcher("echo no UnityPlayer.so >&2; exit 127", args=["-logFile", "old.log"]))
    assert (player.exit_code(), player.log_tail()) == (127, "no UnityPlayer.so")


def test_the_tail_is_bounded_and_takes_any_bytes(launcher):
    player = run(launcher())
    player.log.write_bytes(b"\xff" * 1_000_000 + b"\nthe end\n")
    assert player.log_tail().endswith("the end") and len(player.log_tail()) < 5000
    player.log.unlink()
    assert player.log_tail() == ""


def test_a_file_that_is_no_program_is_a_clear_error(launcher):
    made = launcher()
    made.executable.write_bytes(b"\x7fELF cut short")
    with pytest.raises(SimulationError, match="Could not start .*Game.x86_64"):
        made.start(5005, 0)


def test_stop_waits_for_a_player_that_is_quitting(launcher):
    assert run(launcher("sleep 0.2; exit 3")).exit_code() == 3


def test_stop_ends_a_stuck_wrapper_its_child_and_the_watchdog(launcher):
    before = children()
    player = launcher(STUCK_WRAPPER).start(5005, 0)
    child = eventually(player.log_tail)
    assert player.exit_code() is None and os.getsid(player.pid) == player.pid
    started = time.monotonic()
    player.stop(0.1)
    player.stop(30)
    assert time.monotonic() - started < 1.5
    assert player.exit_code() == -signal.SIGKILL
    eventually(lambda: not is_running(child))
    assert children() <= before


def test_a_wrapper_that_exits_leaves_no_child(launcher):
    player = launcher("sleep 60 & echo $!").start(5005, 0)
    eventually(lambda: player.exit_code() == 0)
    eventually(lambda: not is_running(int(player.log_tail())))


def test_players_share_one_24_bit_xvfb_until_close(launcher, xvfb):
    assert run(launcher(NEEDS_X)).log_tail() == "no display"
    before = children()
    made = launcher(NEEDS_X, "virtual")
    (seen,) = {run(made, index).log_tail() for index in (0, 1, 0)}
    name, depth = seen.split()
    assert depth == "24" and x_files(name)
    made.close()
    assert children() <= before and not x_files(name)


def test_an_xvfb_that_died_is_replaced(launcher, xvfb):
    made = launcher(NEEDS_X, "virtual")
    run(made)
    made._display.close()
    assert run(made).exit_code() == 0


def test_an_xvfb_that_fails_shows_why(launcher, tmp_path, monkeypatch):
    fake_build(tmp_path / "bin" / "Xvfb", "echo no fonts >&2; exit 1")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(SimulationError, match="(?s)Xvfb did not start.*no fonts"):
        run(launcher(graphics="virtual"))


KERNEL = """
import os, sys, threading, time
from unitylab.unity.launcher import Launcher

launcher, players = Launcher("Game", "virtual", [], None), []
thread = threading.Thread(target=lambda: players.append(launcher.start(5005, 0)))
thread.start()
thread.join()
(player,) = players
if os.fork() == 0:  # a worker that runs the exit handlers it inherited
    player.stop(0)
    launcher.close()
    os._exit(0)
os.wait()
if os.fork() == 0:  # a worker that outlives the kernel
    sys.stdin.read()
    os._exit(0)
while not player.log_tail():
    time.sleep(0.01)
print(player.pid, launcher._display.process.pid, player.log_tail(), flush=True)
sys.stdin.read()
"""


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["kill -9", "exit without close"])
def test_nothing_outlives_the_kernel(tmp_path, monkeypatch, xvfb, ending):
    fake_build(tmp_path / "Game.x86_64", STUCK_WRAPPER)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KERNEL], **pipes) as kernel:
        *pids, name = kernel.stdout.readline().split()
        time.sleep(0.5)  # for a watchdog that fires too early to do so
        assert [is_running(pid) for pid in pids] == [True] * 3
        if ending == "kill -9":
            kernel.kill()
        else:
            kernel.stdin.close()
        kernel.wait(5)
        eventually(lambda: not any(map(is_running, pids)), 3)
        assert not x_files(name)
