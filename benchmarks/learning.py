"""Does it learn? Trains on several seeds, and scores each policy in a fresh scene.

    python benchmarks/learning.py [--seeds 3] [words in a task's name]

A "budget" task trains for a fixed number of steps. A "score" task trains until it reaches Unity's published
score, and reports how long that took. The tasks that use Unity's recordings need UNITYLAB_SAMPLES.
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
    steps: int  # at most
    target: float
    make: Callable[..., Any] = ul.PPO
    check_every: int | None = None  # steps between checks of the score; None is only at the end


def gail_alone(recording: str, rows: int | None = None) -> Callable[..., Any]:
    def make(env: ul.Environment, seed: int) -> ul.PPO:
        demos = ul.load_demo(Path(os.environ["UNITYLAB_SAMPLES"], "demos", recording))
        return ul.PPO(env, seed=seed, rewards=[ul.GAIL(demos[0][:rows] if rows else demos)])

    return make


def exploring(signal: Callable[[], ul.RewardSignal]) -> Callable[..., Any]:
    return lambda env, seed: ul.PPO(env, seed=seed, rewards=[ul.Extrinsic(), signal()])


def grid_world(env: ul.Environment, seed: int) -> ul.PPO:
    return ul.PPO(env, seed=seed, rewards=[ul.Extrinsic(gamma=0.9)])


def hallway(env: ul.Environment, seed: int) -> ul.PPO:
    network = ul.Network(num_layers=1, memory=ul.Memory())
    return ul.PPO(env, seed=seed, network=network, rewards=[ul.Extrinsic(gamma=0.97)])


TASKS = [
    Task("budget: PPO, Basic", "Basic", 1, 10_000, 0.93),
    Task("budget: PPO, 3DBall, 12 agents", "3DBall", 12, 48_000, 95),
    Task("budget: PPO, 3DBall, 128 agents", "3DBall", 128, 48_000, 95),
    Task("budget: GAIL alone, Expert3DBall.demo", "3DBall", 12, 100_000, 90, gail_alone("Expert3DBall.demo")),
    Task(
        "budget: GAIL alone, its first 20 rows",
        "3DBall",
        12,
        100_000,
        90,
        gail_alone("Expert3DBall.demo", 20),
    ),
    Task("budget: Curiosity, Maze", "Maze", 32, 100_000, 10, exploring(ul.Curiosity)),
    Task("budget: RND, Maze", "Maze", 32, 100_000, 10, exploring(ul.RND)),
    Task("budget: plain PPO, Maze", "Maze", 32, 100_000, 10),
    Task("budget: PPO, CartPole", "gymnasium:CartPole-v1", 8, 60_000, 475),
    Task("budget: PPO, Pendulum", "gymnasium:Pendulum-v1", 8, 200_000, -200),
    Task("budget: SAC, Pendulum", "gymnasium:Pendulum-v1", 8, 25_000, -200, ul.SAC),
    Task("score: PPO, Basic", "Basic", 16, 100_000, 0.93, check_every=4096),
    Task("score: PPO, 3DBall", "3DBall", 64, 200_000, 98, check_every=8192),
    Task("score: PPO, 3DBallHard", "3DBallHard", 64, 1_000_000, 98, check_every=20_480),
    Task("score: PPO, GridWorld", "GridWorld", 64, 400_000, 0.8, grid_world, 10_240),
    Task("score: PPO, Hallway", "Hallway", 64, 3_000_000, 0.7, hallway, 102_400),
    Task("score: PPO, PushBlock", "PushBlock", 64, 1_000_000, 4.5, check_every=40_960),
    Task("score: SAC, 3DBall", "3DBall", 12, 100_000, 98, ul.SAC, 4096),
    Task(
        "score: GAIL alone, PushBlock",
        "PushBlock",
        64,
        1_000_000,
        4.5,
        gail_alone("ExpertPushBlock.demo"),
        40_960,
    ),
]


def score(task: Task, model: Any, seed: int) -> float:
    """The deterministic return over 100 episodes."""
    judge = ul.open(task.scene, agents=100, seed=seed)
    return ul.rollout(judge, model, episodes=100, deterministic=True, max_steps=1000).mean_return


def attempt(task: Task, seed: int) -> tuple[float, float, int]:
    """The return, and the seconds and steps spent training."""
    model = task.make(ul.open(task.scene, agents=task.agents, seed=seed), seed=seed)
    seconds = 0.0
    while True:
        started = time.perf_counter()
        model.train(task.check_every or task.steps)
        seconds += time.perf_counter() - started
        result = score(task, model, 1000 + seed)
        if (
            task.check_every and result >= task.target
        ):  # again on other episodes, so that luck does not stop it
            result = score(task, model, 2000 + seed)
        if result >= task.target or model.steps >= task.steps:
            return result, seconds, model.steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for task in TASKS:
        if all(word in task.name for word in options.words):
            returns, seconds, steps = np.array([attempt(task, seed) for seed in range(options.seeds)]).T
            print(
                f"{task.name}: {(returns >= task.target).sum()} of {options.seeds} reach {task.target}; "
                f"returns {returns.round(2)}; seconds {seconds.round()}; median {np.median(steps):,.0f} "
                "steps",
                flush=True,
            )


if __name__ == "__main__":
    main()
