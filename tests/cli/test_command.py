import json
import subprocess
import sys

import pytest

from tests.cli.helpers import free_port, write_build
from unitylab.cli.main import main, parse
from unitylab.cli.player import serving


def test_unitys_flags_are_accepted_and_others_are_set_aside():
    flags = "-nographics -batchmode --mlagents-port 5005 -logFile a.log -headless -screen-width 84 --x=1"
    options = parse(["player", "Basic", "--agents", "3", *flags.split()])
    assert (options.scene, options.agents, options.mlagents_port, options.log) == ("Basic", 3, 5005, "a.log")
    assert options.unknown == ["-headless", "-screen-width", "84", "--x=1"]


@pytest.mark.parametrize("flag", ["-h", "--help"])
def test_help_lists_the_scenes(flag, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["player", flag])
    assert "3DBall" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("3dbal --write-build Game", "Did you mean '3DBall'"),
        ("Basic --agents 0 --write-build Game", "agents must be"),
        ("Basic --agent 2 --write-build Game", "not --agent 2"),
        ("Basic --mlagents-port 70000", "1 to 65535"),
        ("Basic --mlagents-port 0 -logFile .", "Cannot write the log"),
    ],
)
def test_a_mistake_is_one_line_and_exit_code_1(arguments, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["player", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_nobody_listening_is_explained_on_the_screen_and_in_the_log(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(serving, "PATIENCE_SECONDS", 0.2)
    port, log = free_port(), tmp_path / "logs" / "Player.log"
    assert main(["player", "Basic", "--mlagents-port", str(port), "-logFile", str(log)]) == 1
    assert f"Nobody answered on port {port}" in capsys.readouterr().err
    assert f"Nobody answered on port {port}" in log.read_text()


def test_a_build_replaces_only_its_own_kind(tmp_path, capsys):
    write_build(tmp_path, "Basic")
    build = write_build(tmp_path, "Basic", "--agents", "5")
    assert "--agents 5" in build.read_text()
    build.write_bytes(b"\x7fELF")
    assert main(["player", "Basic", "--write-build", str(build)]) == 1
    assert "did not write it" in capsys.readouterr().err
    assert build.read_bytes() == b"\x7fELF"


def test_a_build_passes_awkward_text_on_unchanged(tmp_path, monkeypatch):
    python = tmp_path / "Ann's $HOME `x` é"
    python.write_text(f"#!{sys.executable}\nimport json, sys; print(json.dumps(sys.argv[1:]))")
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    printed = subprocess.check_output([write_build(tmp_path, "Basic"), "-logFile", "my $logs/*"])
    assert json.loads(printed) == ["-m", "unitylab", "player", "Basic", "-logFile", "my $logs/*"]
