"""The wait for a notebook's first cell. Each figure comes from a new Python."""

import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable

from benchmarks.speed.report import Row, in_turn
from unitylab.scenes.registry import SCENES

TIMED = """
import time
{setup}
started = time.perf_counter()
{work}
print(time.perf_counter() - started)
"""


def in_new_python(setup: str, work: str, **variables: str) -> tuple[float, str]:
    """The seconds that `work` took, and what it said on stderr."""
    command = [sys.executable, "-c", TIMED.format(setup=setup, work=work)]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return float(result.stdout), result.stderr


def opening(scene: str, **variables: str) -> tuple[float, str]:
    """Its first step counts too, so that work which is merely put off cannot hide."""
    return in_new_python("import unitylab as ul", f"ul.open({scene!r}).step()", **variables)


def importing(rounds: int) -> list[Row]:
    samples = in_turn({"unitylab": lambda: in_new_python("", "import unitylab")[0]}, rounds)
    return [Row("`import unitylab`", "s", samples, 0.5, higher_is_better=False, remark="with numpy")]


def warm_opening(rounds: int) -> list[Row]:
    results = in_turn({scene: functools.partial(opening, scene) for scene in SCENES}, rounds)
    return [
        Row(
            f"Opening {scene} with warm caches",
            "s",
            {"unitylab": [seconds for seconds, _ in runs]},
            1.5,
            False,
        )
        for scene, runs in results.items()
    ]


def first_opening(rounds: int) -> list[Row]:
    """Once, however many rounds there are: it has no target but to explain itself."""
    with tempfile.TemporaryDirectory() as cache:
        seconds, said = opening("3DBall", NUMBA_CACHE_DIR=cache)
    if "Compiling" not in said:
        raise RuntimeError("3DBall compiled without saying so.")
    remark = f"it says “{' '.join(said.split())}”"
    return [Row("Opening 3DBall for the first time", "s", {"unitylab": [seconds]}, None, False, remark)]


WORKS: dict[str, Callable[[int], list[Row]]] = {
    "Startup: import": importing,
    "Startup: opening with warm caches": warm_opening,
    "Startup: the first compile": first_opening,
}
