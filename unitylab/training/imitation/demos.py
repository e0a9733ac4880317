"""Demonstrations, made ready for learning from."""

from __future__ import annotations

import os

import numpy as np

from unitylab.data.episodes import Episodes, trajectories_of
from unitylab.data.errors import warn
from unitylab.data.mismatch import require_fit
from unitylab.data.names import bare_name
from unitylab.data.specs import BehaviorSpec, fits
from unitylab.data.transitions import Trajectories
from unitylab.envs.environment import Environment, stepper_of
from unitylab.wire.demo.actuators import resized_for

Demos = Episodes | str | os.PathLike[str]


def demos_for(demos: Episodes, env: Environment) -> Episodes:
    """`demos` with any inferred branch sizes replaced by those of the behaviour that they were made in."""
    specs = stepper_of(env).specs
    for key in sorted(specs, key=lambda key: bare_name(key) != bare_name(demos.name)):
        resized = resized_for(demos, specs[key].action_spec)
        if fits(resized.spec, specs[key]):
            return resized
    return demos


def fitted_to(demos: Episodes, spec: BehaviorSpec) -> Episodes:
    """`demos` with this behaviour's branch sizes where theirs were inferred. Raises if they do not fit."""
    demos = resized_for(demos, spec.action_spec)
    require_fit("The demonstrations", demos.spec, "The behaviour", spec)
    return demos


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
