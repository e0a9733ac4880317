"""Does it learn? Trains with default settings on several seeds, and scores the policy at the end.

    python benchmarks/learning.py [--seeds 5] [words in a task's name]

The tasks that use Unity's recordings need UNITYLAB_SAMPLES.
"""

from __future__ import annotations

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import unitylab as ul


@dataclass
class Task:
    name: str
    scene: str
    agents: int
    steps: int
    target: float
    make: Callable[..., Any] = ul.PPO


def gail_alone(recording: str, rows: int | None = None) -> Callable[..., Any]:
    def make(env: ul.Environment, seed: int) -> ul.PPO:
        demos = ul.load_demo(Path(os.environ["UNITYLAB_SAMPLES"], "demos", recording))
        return ul.PPO(env, seed=seed, rewards=[ul.GAIL(demos[0][:rows] if rows else demos)])

    return make


def exploring(signal: Callable[[], ul.RewardSignal]) -> Callable[..., Any]:
    return lambda env, seed: ul.PPO(env, seed=seed, rewards=[ul.Extrinsic(), signal()])


TASKS = [
    Task("PPO, Basic", "Basic", 1, 10_000, 0.93),
    Task("PPO, 3DBall, 12 agents", "3DBall", 12, 48_000, 95),
    Task("PPO, 3DBall, 128 agents", "3DBall", 128, 48_000, 95),
    Task("GAIL alone, Unity's 3DBall recording", "3DBall", 12, 100_000, 90, gail_alone("Expert3DBall.demo")),
    Task("GAIL alone, its first 20 rows", "3DBall", 12, 100_000, 90, gail_alone("Expert3DBall.demo", 20)),
    Task("Curiosity, Maze", "Maze", 32, 60_000, 10, exploring(ul.Curiosity)),
    Task("RND, Maze", "Maze", 32, 60_000, 10, exploring(ul.RND)),
    Task("Plain PPO, Maze (for comparison)", "Maze", 32, 60_000, 10),
]


def attempt(task: Task, seed: int) -> tuple[float, float]:
    """The deterministic return over 100 episodes in a fresh scene, and the seconds spent training."""
    model = task.make(ul.open(task.scene, agents=task.agents, seed=seed), seed=seed)
    started = time.perf_counter()
    model.train(task.steps)
    seconds = time.perf_counter() - started
    judge = ul.open(task.scene, agents=100, seed=1000 + seed)
    return ul.rollout(judge, model, episodes=100, deterministic=True, max_steps=1000).mean_return, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    for task in TASKS:
        if all(word in task.name for word in options.words):
            returns, seconds = np.array([attempt(task, seed) for seed in range(options.seeds)]).T
            print(
                f"{task.name}: {task.steps:,} steps in {np.median(seconds):.1f} s; returns "
                f"{returns.round(2)}; {(returns >= task.target).sum()} of {options.seeds} reach "
                f"{task.target}",
                flush=True,
            )


if __name__ == "__main__":
    main()
