"""The variational discriminator bottleneck of VAIL (Peng et al., 2019)."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from unitylab.training.networks.layers import linear

CODE_SIZE = 128
_ALLOWED_NATS, _PRICE_STEP = 0.5, 0.0005


class Bottleneck(nn.Module):
    """A noisy code that holds little information, so that a discriminator behind it can't get too sure."""

    price: Tensor  # of information; it rises for as long as the code holds too much

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.mean = linear(inputs, CODE_SIZE, gain=0.1)
        self.spread = nn.Parameter(torch.ones(CODE_SIZE))
        self.register_buffer("price", torch.zeros(()))

    def information(self, means: Tensor) -> Tensor:
        """The code's KL divergence from a unit Gaussian, for an expert's row and a policy's together."""
        variance = self.spread.square()
        return (variance - 1 - variance.log() + means.square()).sum(1).mean()

    def cost(self, information: Tensor) -> Tensor:
        return self.price * (information - _ALLOWED_NATS)

    def reprice(self, information: float) -> None:
        self.price.add_(_PRICE_STEP * (information - _ALLOWED_NATS)).clamp_(min=0)
