"""Dense layers."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn


def linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    """A small `gain` makes a head start out with almost no opinion."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=gain / math.sqrt(inputs))
    nn.init.zeros_(layer.bias)
    return layer


def mlp(inputs: int, units: int, layers: int) -> nn.Sequential:
    sizes = [inputs] + [units] * (layers - 1) if layers else []
    return nn.Sequential(*(module for size in sizes for module in (linear(size, units), nn.SiLU())))


def joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
