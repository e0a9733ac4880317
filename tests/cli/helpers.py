"""Scenes and plumbing for tests of `unitylab player`."""

import socket
import sys

import numpy as np

import unitylab as ul
from unitylab.cli.main import main

PLAYER = [sys.executable, "-m", "unitylab", "player"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def write_build(folder, scene, *options):
    path = folder / "Game.x86_64"
    assert main(["player", scene, *options, "--write-build", str(path)]) == 0
    return path


class Mirror(ul.Scene):
    """Shows each agent its last action, beside a camera of noise. It has a mask, and ends in both ways."""

    spec = ul.BehaviorSpec(
        [ul.ObservationSpec((3, 5, 7), name="camera"), ul.ObservationSpec((4,), name="last action")],
        ul.ActionSpec(2, (3, 2)),
    )
    default_agents = 3
    max_steps = 4

    def setup(self):
        self.pixels = np.zeros((self.agents, 3, 5, 7), np.uint8)
        self.last = np.zeros((self.agents, 4))

    def reset(self, agents):
        self.pixels[agents] = self.rng.integers(256, size=self.pixels[agents].shape)
        self.last[agents] = 0

    def observe(self):
        return [self.pixels, self.last]

    def masks(self):
        """The first branch's option 1 is forbidden on every other step."""
        return [
            (self.episode_step % 2 == 0)[:, None] & [False, True, False],
            np.zeros((self.agents, 2), bool),
        ]

    def step(self, actions):
        self.pixels += 7
        self.last = np.hstack([actions.continuous, actions.discrete])
        return {"echo": self.last[:, 0]}, self.last[:, 0] < -0.8
