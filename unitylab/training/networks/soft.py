"""The networks of Soft Actor-Critic."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from unitylab.data.columns import Array
from unitylab.data.specs import BehaviorSpec
from unitylab.training.networks.actor import Actor, Distribution
from unitylab.training.networks.body import Body
from unitylab.training.networks.critic import ValueHeads
from unitylab.training.networks.layers import Head, dense, linear
from unitylab.training.settings import Network

LOG_STD_RANGE = (-20, 2)


class SoftActor(Actor):
    """Its spread depends on the state, and tanh keeps its actions in range."""

    def __init__(self, spec: BehaviorSpec, network: Network) -> None:
        super().__init__(spec, network)
        continuous = spec.action_spec.continuous_size
        self.log_std = None
        self.spread = linear(self.body.size, continuous, gain=0.2) if continuous else None

    def heads(self) -> dict[str, Head | None]:
        return {**super().heads(), "spread": self.spread}

    def distribution(self, features: Tensor, forbidden: Tensor) -> Distribution:
        plain = super().distribution(features, forbidden)
        if self.spread is None:
            return plain
        return plain._replace(log_std=self.spread(features).clamp(*LOG_STD_RANGE))

    def squash(self, raw: Tensor) -> Tensor:
        return raw.tanh()

    def squash_array(self, raw: Array) -> Array:
        return np.tanh(raw)


def squashed_log_prob(policy: Distribution, raw: Tensor) -> Tensor:
    """(rows,): the log-density of tanh(raw), which tanh raises by squeezing the line."""
    log_slope = 2 * (math.log(2) - raw - softplus(-2 * raw))  # ln(1 - tanh²), without its rounding to ln 0
    return (policy._replace(branches=[]).log_prob(raw, raw) - log_slope).sum(1)


class Estimator(nn.Module):
    """From a state's features, and perhaps an action, to (rows, signals, outputs) values."""

    def __init__(self, inputs: int, network: Network, signals: Sequence[str], outputs: int = 1) -> None:
        super().__init__()
        self._outputs = outputs
        self.layers = dense(inputs, network.hidden_units, network.num_layers)
        self.heads = ValueHeads(network.hidden_units, signals, outputs)

    def forward(self, features: Tensor) -> Tensor:
        return self.heads(self.layers(features)).unflatten(1, (-1, self._outputs))


class StateValue(nn.Module):
    """V, and the features that it shares with both Qs.

    Plain vectors are their own features. Cameras, entities, goals and memory go through one shared body,
    which costs a third of what one for each would.
    """

    def __init__(self, spec: BehaviorSpec, network: Network, signals: Sequence[str]) -> None:
        super().__init__()
        sensors = spec.observation_specs
        plain = not network.memory and all(
            len(sensor.shape) == 1 and not (sensor.is_goal or sensor.reward_term) for sensor in sensors
        )
        self.body = None if plain else Body(spec, network.changed(num_layers=1))
        self.size = sum(sensor.shape[0] for sensor in sensors) if self.body is None else self.body.size
        self.estimate = Estimator(self.size, network, signals)

    def features(self, inputs: list[Tensor], memory: Tensor | None, lengths: Array | None) -> Tensor:
        return torch.cat(inputs, dim=1) if self.body is None else self.body(inputs, memory, lengths)[0]
