"""Runs `game/` against Unity's own package under .NET. To write `recordings/` anew:

    python -m tests.companion.harness

UNITYLAB_ML_AGENTS names a folder that holds, for each version, the package's assemblies and `engine/`'s.
"""

import base64
import gzip
import json
import os
import subprocess
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

import unitylab as ul
from unitylab.envs.policies import random_actions
from unitylab.unity.link import Link
from unitylab.unity.port import Call

HERE = Path(__file__).parent
STEPS, WATCHED_FROM, WATCHED = 90, 60, 2
EVERYTHING = "--period 3 --groups --busy --faulty"


def packages():
    folder = os.environ.get("UNITYLAB_ML_AGENTS")
    return sorted(Path(folder).iterdir()) if folder else []


def build(package, folder, companion=True):
    settings = [f"-p:Assemblies={package}", f"-p:Companion={str(companion).lower()}"]
    places = ["--output", folder, "--artifacts-path", folder / "work", "--source", HERE]
    command = [
        "dotnet",
        "build",
        HERE / "game",
        "-c",
        "Release",
        "--disable-build-servers",
        *settings,
        *places,
    ]
    built = subprocess.run(command, capture_output=True, text=True)
    assert built.returncode == 0, built.stdout
    return folder / "Game"


def play(game, args, **options):
    """The player's side of a short run with a reset in it, from its second message on."""
    heard, handle, rng = [], Link._handle, np.random.default_rng(0)

    def overhear(link, event):
        if isinstance(event, Call):
            heard.append(event.request.SerializeToString(deterministic=True))
        return handle(link, event)

    with mock.patch.object(Link, "_handle", overhear), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with ul.open(game, args=args, graphics="virtual", **options) as env:
            drive(env, lambda spec, decisions: random_actions(spec, decisions, rng))
    return heard


def drive(env, choose=lambda spec, decisions: None):
    """Each step that follows."""
    seen = []
    for step in range(STEPS):
        if step >= WATCHED_FROM:
            env.picture(env.agents[WATCHED].agent_id)
        ((_, spec),) = env.behaviors.items()
        seen.append(env.reset() if step == 30 else env.step(choose(spec.action_spec, env.steps.decisions)))
    return seen


def main():
    for package in packages():
        with tempfile.TemporaryDirectory() as folder:
            runs = {
                name: play(build(package, Path(folder, name), name == "with"), EVERYTHING)
                for name in ("with", "without")
            }
        text = json.dumps(
            {name: [base64.b64encode(one).decode() for one in run] for name, run in runs.items()}
        )
        (HERE / "recordings" / f"{package.name}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
