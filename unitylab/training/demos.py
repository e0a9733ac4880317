"""Demonstrations, made ready for learning from."""

from __future__ import annotations

import os

import numpy as np

from unitylab.data.episodes import Episode, Episodes, trajectories_of
from unitylab.data.errors import UsageError, warn
from unitylab.data.transitions import Trajectories
from unitylab.wire.demo import load_demo

Demos = Episodes | str | os.PathLike[str]


def as_episodes(demos: Demos) -> Episodes:
    """Episodes, from themselves or from the path of a `.demo` file or folder."""
    if isinstance(demos, str | os.PathLike):
        return load_demo(demos)
    episodes = [demos] if isinstance(demos, Episode) else getattr(demos, "episodes", demos)  # from ul.play
    if not (isinstance(episodes, Episodes | list) and episodes and isinstance(episodes[0], Episode)):
        raise UsageError(
            f"Demonstrations must be at least one episode, or a .demo's path, not {demos!r:.80}."
        )
    return episodes if isinstance(episodes, Episodes) else Episodes(episodes)


def expert_trajectories(demos: Episodes) -> Trajectories:
    """The transitions of `demos`, with actions that a policy could have taken."""
    runs = trajectories_of(demos)
    continuous = runs.moves.actions.continuous
    if continuous.size and np.abs(continuous).max() > 1:
        warn(
            f"The demonstrated actions run from {continuous.min():.3g} to {continuous.max():.3g}, "
            "but a policy's run from -1 to 1, so they are clipped. If the game does not clip them itself, "
            "scale them in its Heuristic() and record again."
        )
        continuous.clip(-1, 1, out=continuous)
    return runs
