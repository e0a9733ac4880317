"""`ul.open`: from a source to a live environment."""

from __future__ import annotations

import weakref
from collections.abc import Hashable

from unitylab.data.errors import UsageError
from unitylab.envs.environment import Environment, stepper_of
from unitylab.scenes.environment import SceneEnvironment
from unitylab.scenes.registry import scene_named
from unitylab.scenes.scene import Scene

_opened_scenes: weakref.WeakKeyDictionary[Environment, Hashable] = weakref.WeakKeyDictionary()


def open(source: str | type[Scene], *, seed: int = 0, agents: int | None = None) -> Environment:
    """Open a built-in scene by name, or your own `Scene` class. It is already reset once.

    `agents` is the number of agents; by default, as many as in Unity's scene.
    """
    scene = scene_named(source) if isinstance(source, str) else source
    if not (isinstance(scene, type) and issubclass(scene, Scene)):
        raise UsageError(f"Open a scene by its name or its class (not an instance), not {source!r:.80}.")
    env = SceneEnvironment(scene, agents=agents, seed=seed)
    env.reset()
    _note_reopening(env, (env.name, seed, agents))
    return env


def _note_reopening(env: Environment, arguments: Hashable) -> None:
    """Let a model that holds an earlier copy find out that the opening cell was run again."""
    for earlier, its_arguments in list(_opened_scenes.items()):
        if its_arguments == arguments:
            stepper_of(earlier).successor = weakref.ref(env)
    _opened_scenes[env] = arguments
