"""One exchange with a stand-in player: send actions, wait, and read the observations."""

import contextlib
import functools
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import unitylab as ul
from benchmarks.speed.report import Row, in_turn
from benchmarks.speed.stand_in import ACTIONS, write_build
from benchmarks.speed.trainers import peer_python
from tests.support.peer import LOOPBACK_ONLY
from tests.support.players import free_port

# The same loop as in `ours`. It takes a lap for each line that it is sent.
THEIR_LAPS = """
import sys, time
import numpy as np
from mlagents_envs.environment import ActionTuple, UnityEnvironment

build, port, steps = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
env = UnityEnvironment(build, base_port=port, no_graphics=True)
try:
    env.reset()
    ((name, spec),) = env.behavior_specs.items()
    actions = np.full((len(env.get_steps(name)[0]), spec.action_spec.continuous_size), 0.5, np.float32)
    for _ in sys.stdin:
        started = time.perf_counter()
        for _ in range(steps):
            env.set_actions(name, ActionTuple(actions))
            env.step()
            env.get_steps(name)[0].obs
        print((time.perf_counter() - started) / steps, flush=True)
finally:
    env.close()
"""

Lap = Callable[[], float]  # milliseconds a step


@contextlib.contextmanager
def ours(build: Path, steps: int, players: int = 1) -> Iterator[Lap]:
    with ul.open(build, name=f"{players} players", players=players, graphics="none") as env:
        actions = np.full((len(env.steps.decisions), ACTIONS), 0.5, np.float32)

        def lap() -> float:
            started = time.perf_counter()
            for _ in range(steps):
                env.step(actions).decisions.obs  # noqa: B018 (reading it turns images into floats)
            return 1000 * (time.perf_counter() - started) / steps

        yield lap


@contextlib.contextmanager
def theirs(build: Path, steps: int) -> Iterator[Lap]:
    command = [peer_python(), "-c", LOOPBACK_ONLY + THEIR_LAPS, build, str(free_port()), str(steps)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

        def lap() -> float:
            print(file=peer.stdin, flush=True)
            if not (seconds := peer.stdout.readline()):
                raise RuntimeError("mlagents_envs stopped; its error is above.")
            return 1000 * float(seconds)

        yield lap


def exchange(name: str, agents: int, sensor: str, steps: int, target: float, rounds: int) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        build = write_build(Path(folder), agents, sensor)
        with ours(build, steps) as our_lap, theirs(build, steps) as their_lap:
            samples = in_turn({"unitylab": our_lap, "mlagents_envs": their_lap}, rounds)
    return [Row(name, "ms", samples, target, higher_is_better=False, remark="with the stand-in's time")]


def two_players(rounds: int) -> list[Row]:
    agents, steps = 12, 100
    with tempfile.TemporaryDirectory() as folder:
        build = write_build(Path(folder), agents, seconds=0.005)
        with ours(build, steps, players=2) as two, ours(build, steps) as one:
            sides = {"two": lambda: 2 * agents * 1000 / two(), "one": lambda: agents * 1000 / one()}
            samples = in_turn(sides, rounds)
    return [Row(TWO_PLAYERS, "steps/s", samples, 1.8, remark=f"{agents} agents each; the players sleep")]


def with_notes(rounds: int) -> list[Row]:
    """Three terms and three tracked objects. The stand-in takes no time, so this is the worst case."""
    with tempfile.TemporaryDirectory() as folder:
        noted, plain = (write_build(Path(folder), 12, sensor) for sensor in ("notes", "floats"))
        with ours(noted, 800) as with_them, ours(plain, 800) as without:
            samples = in_turn({"with notes": with_them, "without": without}, rounds)
    return [Row(NOTES, "ms", samples, 1 / 1.1, higher_is_better=False)]


NOTES = "One exchange with notes, 12 agents"
TWO_PLAYERS = "Two players that each take 5 ms a step"
EXCHANGES = {  # agents, their sensor, steps in a lap, target
    "One exchange, 12 agents": (12, "floats", 800, 1.5),
    "One exchange, 512 agents": (512, "floats", 60, 5),
    "One exchange, 12 cameras": (12, "camera", 120, 1.5),
}
WORKS: dict[str, Callable[[int], list[Row]]] = {
    **{name: functools.partial(exchange, name, *sizes) for name, sizes in EXCHANGES.items()},
    NOTES: with_notes,
    TWO_PLAYERS: two_players,
}
