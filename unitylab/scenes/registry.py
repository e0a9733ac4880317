"""The built-in scenes by name. Each is imported only when opened, as some compile their physics."""

from __future__ import annotations

import importlib

from unitylab.data.errors import unknown_name
from unitylab.scenes.scene import Scene

SCENES = {
    "Basic": "basic.Basic",
    "3DBall": "ball.Ball3D",
    "3DBallHard": "ball.Ball3DHard",
    "Hallway": "hallway.Hallway",
    "PushBlock": "push_block.PushBlock",
    "GridWorld": "gridworld.GridWorld",
    "SoccerTwos": "soccer.SoccerTwos",
    "DungeonEscape": "dungeon.DungeonEscape",
    "Maze": "maze.Maze",
}


def scene_named(name: str) -> type[Scene]:
    if name not in SCENES:
        raise unknown_name("scene", name, SCENES)
    module, _, class_name = SCENES[name].rpartition(".")
    return getattr(importlib.import_module(f"unitylab.scenes.twins.{module}"), class_name)
