"""Defaults for people waiting on a cell. They follow from the spec and the number of agents alone."""

from __future__ import annotations

import math
from typing import Any

from unitylab.data.specs import BehaviorSpec
from unitylab.training.devices import has_images
from unitylab.training.settings import Network, PPOHyperparameters

_LEAST_STEPS_PER_AGENT = 8  # in an update; shorter trajectories lean too hard on an untrained critic
_MANY_INPUTS = 100


def ppo_defaults(
    kind: type[PPOHyperparameters], spec: BehaviorSpec, network: Network, agents: int, given: dict[str, Any]
) -> PPOHyperparameters:
    """The settings in `given`, and defaults that suit them."""
    if "learning_rate" in given:
        given = {"learning_rate_schedule": "constant", **given}
    defaults = _for_network(spec, network)
    buffer_size = max(min(defaults["buffer_size"], 512 * max(1, agents)), _LEAST_STEPS_PER_AGENT * agents)
    # Checked with a buffer that any batch fits, so that an error is about a value that the user gave.
    chosen = kind(**{**defaults, "batch_size": 1, "buffer_size": 2**62, **given})
    if "buffer_size" in given:
        buffer_size = chosen.buffer_size
    batch_size = chosen.batch_size if "batch_size" in given else _batch_size_for(spec, buffer_size)
    if "buffer_size" not in given:
        buffer_size = max(buffer_size, batch_size)
    return chosen.changed(buffer_size=buffer_size, batch_size=batch_size)


def _for_network(spec: BehaviorSpec, network: Network) -> dict[str, Any]:
    if has_images(spec):  # convolutions are most of the cost, so run them once, and for fewer passes
        return {
            "buffer_size": 1024,
            "learning_rate": 1e-3,
            "num_epoch": 2,
            "lambd": 0.8,
            "shared_critic": True,
        }
    if network.memory:  # predicting the return is what first teaches a memory what to keep
        return {"buffer_size": 4096, "learning_rate": 2e-3, "beta": 0.01, "lambd": 0.9, "shared_critic": True}
    if sum(math.prod(sensor.shape) for sensor in spec.observation_specs) > _MANY_INPUTS:
        return {"buffer_size": 4096, "learning_rate": 1e-3, "beta": 0.01}  # each step moves many weights
    # Fresher experience halves the steps to a good balancer. A choice between options gets unsteady with it.
    return {"buffer_size": 2048 if spec.action_spec.discrete_size else 1024}


def _batch_size_for(spec: BehaviorSpec, buffer_size: int) -> int:
    """An eighth of the buffer; a quarter of a small one."""
    enough = 128 if has_images(spec) or spec.action_spec.discrete_size else 256
    return max(1, buffer_size // 8, min(enough, buffer_size // 4))
