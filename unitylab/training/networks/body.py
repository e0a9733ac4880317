"""The trunk that actors, critics and reward models all use."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from unitylab.data.columns import Array
from unitylab.data.errors import UsageError
from unitylab.data.specs import BehaviorSpec
from unitylab.training.networks.layers import dense
from unitylab.training.networks.memory import Recurrence
from unitylab.training.settings import Network


class Body(nn.Module):
    """Joins the sensors and `extra` further values, then applies dense layers and an optional LSTM."""

    def __init__(self, spec: BehaviorSpec, network: Network, extra: int = 0) -> None:
        super().__init__()
        width = sum(math.prod(sensor.shape) for sensor in spec.observation_specs)
        if not width:
            raise UsageError("These agents observe nothing, so there is nothing to learn from. Add a sensor.")
        self.layers = dense(width + extra, network.hidden_units, network.num_layers)
        self.memory_size = network.memory.memory_size if network.memory else 0
        self.recurrence = Recurrence(network.hidden_units, self.memory_size) if self.memory_size else None
        self.size = self.memory_size // 2 or network.hidden_units

    def forward(
        self, inputs: list[Tensor], memory: Tensor | None = None, lengths: Array | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """From the sensors and any extra values to (rows, size) features and the next memory."""
        flat = [values.flatten(1) for values in inputs]
        features = self.layers(flat[0] if len(flat) == 1 else torch.cat(flat, dim=1))
        if self.recurrence is None:
            return features, None
        return self.recurrence(features, memory, lengths)
