"""One script, under mlagents_envs and under unitylab.compat."""

import json
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.support.peer import run_in_peer

SCRIPT = Path(__file__).with_name("script.py").read_text(encoding="utf-8")

# Importing mlagents_envs.envs downloads the registry's list, unless the registry is empty.
OFFLINE = """
import sys

def refuse_downloads(event, arguments):
    if event == "urllib.Request":
        raise SystemExit("ML-Agents tried to download something")

sys.addaudithook(refuse_downloads)
import mlagents_envs.registry
mlagents_envs.registry.default_registry = {}
"""

GAMES = {
    "plain": {},
    "crowd": {
        "max_step": 5,
        "echo": [str(uuid.UUID(int=1)), str(uuid.UUID(int=2))],
        "stats": [["Game/Mean", 0, [0.1]], ["Game/Spread", 3, [2, 6]]],
        "behaviors": [
            {"name": "Zebra", "branches": [2, 3], "masks": True, "finish_after": [3], "group": 1},
            {"name": "Ant", "period": 3, "stagger": True, "entities": True, "goal": True, "fresh_ids": True},
            {"name": "Ant", "team": 1, "appears_at": 4, "destroy_after": [9], "stillborn": True, "stack": 2},
        ],
    },
    "single": {
        "agents": 1,
        "continuous": 0,
        "branches": [2, 3],
        "max_step": 2,
        "camera": {"shape": [3, 6, 8]},
    },
    "team": {"continuous": 0, "branches": [3], "masks": True, "max_step": 0, "group": 1},
    **{fault: {fault: 1} for fault in ("quit_at", "exit_at", "nan_at", "nan_reward_at", "wrong_shape_at")},
}


def shown(output):
    """The script's own lines. Under ML-Agents, players and its logger print too."""
    return [line for line in output.splitlines() if line.startswith("> ")]


def received(game, launch):
    """What a launch of the strict player was sent, apart from ML-Agents' telemetry."""
    sent = ("engine", "parameter", "companion", "property", "message", "reset", "step")
    return [{**entry, "time": 0} for entry in game.journal(launch=launch) if entry["event"] in sent]


@pytest.mark.slow
def test_a_script_prints_the_same_with_only_its_imports_changed(peer, build, tmp_path):
    games = {name: build(**options) for name, options in GAMES.items()}
    paths = {name: str(game.path) for name, game in games.items()}
    for scene in ("3DBall", "GridWorld"):
        paths[scene] = str(tmp_path / f"{scene}.x86_64")
        command = ["player", scene, "--agents", "3", "--write-build", paths[scene]]
        subprocess.run([sys.executable, "-m", "unitylab", *command], check=True, capture_output=True)

    theirs = shown(run_in_peer(peer, OFFLINE + SCRIPT, json.dumps(paths), cwd=tmp_path))
    ported = SCRIPT.replace("from mlagents_envs", "from unitylab.compat")
    command = [sys.executable, "-c", ported, json.dumps(paths)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=300)
    assert result.returncode == 0, result.stderr
    ours = shown(result.stdout)
    for name, lines in (("theirs", theirs), ("ours", ours)):
        (tmp_path / f"{name}.txt").write_text("\n".join(lines), encoding="utf-8")  # to diff after a failure

    assert len(theirs) > 800
    for number, (our_line, their_line) in enumerate(zip(ours, theirs, strict=True), 1):
        assert our_line == their_line, f"line {number} of ours.txt and theirs.txt in {tmp_path}"
    for name, game in games.items():
        assert received(game, 1) == received(game, 0) != [], name
