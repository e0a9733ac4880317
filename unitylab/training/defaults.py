"""Defaults for people waiting on a cell. They follow from the spec and the number of agents alone."""

from __future__ import annotations

from typing import Any

from unitylab.data.specs import BehaviorSpec
from unitylab.training.settings import Network, PPOHyperparameters

_LEAST_STEPS_PER_AGENT = 8  # in an update; shorter trajectories lean too hard on an untrained critic


def ppo_defaults(
    spec: BehaviorSpec, network: Network, agents: int, given: dict[str, Any]
) -> PPOHyperparameters:
    """The settings in `given`, and defaults that suit them."""
    buffer_size = max(min(2048, 512 * agents), 512, _LEAST_STEPS_PER_AGENT * agents)
    if "learning_rate" in given:
        given = {"learning_rate_schedule": "constant", **given}
    # Checked with a buffer that any batch fits, so that an error is about a value that the user gave.
    chosen = PPOHyperparameters(**{"batch_size": 1, "buffer_size": 2**62, **given})
    if "buffer_size" in given:
        buffer_size = chosen.buffer_size
    batch_size = chosen.batch_size if "batch_size" in given else _batch_size_for(buffer_size)
    if "buffer_size" not in given:
        buffer_size = max(buffer_size, batch_size)
    return chosen.changed(buffer_size=buffer_size, batch_size=batch_size)


def _batch_size_for(buffer_size: int) -> int:
    """256, but such that there are from four to eight minibatches."""
    return max(1, buffer_size // 8, min(256, buffer_size // 4))
