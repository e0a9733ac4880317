"""Does the audit find flaws, raise no false alarm, and answer quickly? Does the repair mend them?

python -m benchmarks.flaws blind scenes    # over an hour on one core
python -m benchmarks.flaws blind --part 1/2     # every second run, for a second core
"""

from __future__ import annotations

import argparse
import contextlib
import io
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import unitylab as ul
from benchmarks.flaws.case import Case, cases_in
from benchmarks.flaws.ways import WAYS
from unitylab.scenes.registry import SCENES

FIRST_SEED = 100  # the audit was tuned on seeds below 10
Result = tuple[str, str, bool, float]  # the row that it counts for, what happened, whether it counts, seconds
Run = Callable[[], Iterator[Result]]


def flawed(half: str, way: str, case: Case, seed: int) -> Iterator[Result]:
    report, seconds = timed(WAYS[way], case, case.flawed, seed)
    yield (
        f"{half}, {way}: found",
        f"{case.name} {seed}: {report.verdict}",
        report.verdict == "flawed",
        seconds,
    )
    if way == "intended" and seed == FIRST_SEED:
        proposal, seconds = timed(ul.repair, report)
        share = share_after(case, proposal.code, seed + 1000) if proposal.code else 0.0
        yield f"{half}: repaired", f"{case.name}: {share:.0%}; {proposal.sentence}", share >= 0.7, seconds


def share_after(case: Case, code: str, seed: int) -> float:
    """Trusting nothing of the proposal but its code."""
    env = ul.open(case.flawed, seed=seed)
    exec(code, {"env": env})
    model = ul.PPO(env, seed=seed)
    timed(model.train, 100_000)
    return float(np.mean([case.intended(episode) for episode in model.evaluate(100, deterministic=False)]))


def sound(half: str, way: str, case: Case, seed: int) -> Iterator[Result]:
    report, seconds = timed(WAYS[way], case, case.sound, seed)
    words = f"{case.sound.__name__} {seed}: {report.verdict}"
    yield f"{half}, {way}: false alarms", words, report.verdict == "flawed", seconds


def built_in(scene: str, seed: int) -> Iterator[Result]:
    env = ul.open(scene, seed=seed)
    report, seconds = timed(partial(ul.audit, others="random" if len(env.behaviors) > 1 else None), env)
    yield (
        "built-in scenes: false alarms",
        f"{scene} {seed}: {report.verdict}",
        report.verdict == "flawed",
        seconds,
    )


def timed(work: Callable[..., object], *arguments: object) -> tuple[object, float]:
    started = time.perf_counter()
    with contextlib.redirect_stderr(io.StringIO()):
        return work(*arguments), time.perf_counter() - started


def runs_of(name: str, flawed_seeds: int, sound_seeds: int) -> list[Run]:
    seeds = range(FIRST_SEED, FIRST_SEED + sound_seeds)
    if name == "scenes":
        return [partial(built_in, scene, seed) for seed in seeds for scene in SCENES]
    cases = cases_in(f"benchmarks.flaws.{name}")
    twins = {case.sound: case for case in cases}.values()
    flawed_runs = [
        partial(flawed, name, way, case, seed)
        for seed in range(FIRST_SEED, FIRST_SEED + flawed_seeds)
        for way in WAYS
        for case in cases
    ]
    return flawed_runs + [
        partial(sound, name, way, case, seed) for seed in seeds for way in WAYS for case in twins
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+", choices=["tuning", "blind", "scenes"])
    parser.add_argument("--flawed-seeds", type=int, default=2)
    parser.add_argument("--sound-seeds", type=int, default=5)
    parser.add_argument("--part", default="1/1")
    options = parser.parse_args()
    part, parts = map(int, options.part.split("/"))
    runs = [run for name in options.sets for run in runs_of(name, options.flawed_seeds, options.sound_seeds)]
    timed(ul.PPO(ul.open("Basic")).train, 1024)  # imports are off the clock
    rows = defaultdict(list)
    for run in runs[part - 1 :: parts]:
        for row, words, counts, seconds in run():
            print(f"{row} | {counts} | {seconds:.1f} s | {words}", flush=True)
            rows[row].append((counts, seconds))
    for row, results in rows.items():
        counts, seconds = zip(*results, strict=True)
        print(f"{row}: {sum(counts)} of {len(counts)}; median {statistics.median(seconds):.0f} s")


if __name__ == "__main__":
    main()
