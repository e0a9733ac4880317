"""Training on defaults, against release 0.1.0, which worked out PPO's gradients by hand."""

import contextlib
import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.speed.report import Row, in_turn
from tests.support import ROOT

RELEASE = "83629eb"
MOST_TIME = 1.3
ROUNDS_FOR_EACH = 3  # laps are short, and a shared machine is unsteady

# Algorithm, scene and steps.
LAPS = [
    ("PPO", "3DBall", 10_240),
    ("PPO", "Basic", 2048),
    ("PPO", "PushBlock", 8192),
    ("PPO", "GridWorld", 1024),
    ("SAC", "3DBall", 1536),
]
SCRIPT = """
import sys, time, unitylab as ul
for line in sys.stdin:
    algorithm, scene, steps = line.split()
    with ul.open(scene) as env:
        model = getattr(ul, algorithm)(env, device="cpu")
        started = time.perf_counter()
        model.train(int(steps))
        print(time.perf_counter() - started, flush=True)
"""


@contextlib.contextmanager
def trainer_in(folder: Path) -> Iterator[Callable[[str], float]]:
    """A process that imports unitylab from `folder`, and times one lap for each order."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    variables = os.environ | {"PYTHONPATH": str(folder)}
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT], cwd=folder, env=variables, text=True, **pipes
    ) as process:

        def lap(order: str) -> float:
            print(order, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield lap


def against_release(algorithm: str, scene: str, steps: int, rounds: int) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE, "unitylab"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        with trainer_in(ROOT) as today, trainer_in(Path(folder)) as then:
            order = f"{algorithm} {scene} {steps}"
            sides = {"unitylab": lambda: today(order), "0.1.0": lambda: then(order)}
            seconds = in_turn(sides, ROUNDS_FOR_EACH * rounds)
    remark = f"{steps:,} steps; at most {MOST_TIME} times as long"
    return [Row(name_of(algorithm, scene), "s", seconds, round(1 / MOST_TIME, 3), False, remark)]


def name_of(algorithm: str, scene: str) -> str:
    return f"Defaults against the release, {algorithm} on {scene}"


WORKS = {name_of(*lap[:2]): functools.partial(against_release, *lap) for lap in LAPS}
