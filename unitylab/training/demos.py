"""Demonstrations, made ready for learning from."""

from __future__ import annotations

import os

import numpy as np

from unitylab.data.episodes import Episodes, trajectories_of
from unitylab.data.errors import warn
from unitylab.data.transitions import Trajectories

Demos = Episodes | str | os.PathLike[str]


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
