"""Value estimates, with one head for each reward signal."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from unitylab.data.columns import Array
from unitylab.training.networks.body import Body
from unitylab.training.networks.normalizers import ObservationNormalizer, blended

_LEAST_SHARE = 0.1  # of a new batch in the scale
_LARGEST_WEIGHT = 10.0
_ROUNDING, _SMALLEST = 1e-4, 1e-30  # a spread below these, relative to the mean or not, is no spread


class Critic(nn.Module):
    """What an observation is worth: the discounted reward that the policy can expect from each signal."""

    def __init__(self, normalizer: ObservationNormalizer, body: Body, signals: Sequence[str]) -> None:
        super().__init__()
        self.normalizer, self.body = normalizer, body
        self.heads = NormalizedValueHeads(body.size, signals)

    def forward(
        self, obs: list[Tensor], memory: Tensor | None = None, lengths: Array | None = None
    ) -> Tensor:
        """(rows, signals), standardised: `heads.in_reward_units` undoes that. Arguments as for the actor."""
        return self.heads(self.body(self.normalizer(obs), memory, lengths)[0])


class ValueHeads(nn.Module):
    """`outputs` values for each named signal. Heads come and go without disturbing the others."""

    def __init__(self, inputs: int, names: Sequence[str], outputs: int = 1) -> None:
        super().__init__()
        self.names, self._outputs = list(names), outputs
        self.layer = nn.Linear(inputs, len(names) * outputs)
        nn.init.xavier_uniform_(self.layer.weight)
        nn.init.zeros_(self.layer.bias)

    def forward(self, features: Tensor) -> Tensor:
        """(rows, signals × outputs)"""
        return self.layer(features)

    def serve(self, names: Sequence[str]) -> None:
        """Have heads for `names`, keeping what is known about the signals that stay."""
        heads = self._blank(names).to(self.layer.weight.device)
        for new, old in zip(heads.state_dict().values(), self.state_dict().values(), strict=True):
            known = dict(zip(self.names, old.split(self._outputs), strict=True))
            for name, head in zip(names, new.split(self._outputs), strict=True):
                head.copy_(known.get(name, head))
        vars(self).update(vars(heads))  # at one stroke, so that no interrupt leaves a mixture

    def _blank(self, names: Sequence[str]) -> ValueHeads:
        return ValueHeads(self.layer.in_features, names, self._outputs)


class NormalizedValueHeads(ValueHeads):
    """It gives values in standard deviations of the returns, so that their units do not matter.

    This is PopArt (van Hasselt et al., 2016): when the scale moves, the layer moves the other way.
    """

    mean: Tensor
    std: Tensor
    count: Tensor

    def __init__(self, inputs: int, names: Sequence[str]) -> None:
        super().__init__(inputs, names)
        self.register_buffer("mean", torch.zeros(len(names)))
        self.register_buffer("std", torch.ones(len(names)))
        self.register_buffer("count", torch.zeros(len(names)))  # of the batches that had any return
        nn.init.zeros_(self.layer.weight)  # a random first guess would be in some units

    def standardized(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.std

    def in_reward_units(self, values: Tensor) -> Tensor:
        return self.mean.addcmul(values, self.std)

    @torch.no_grad()
    def follow(self, returns: Array) -> None:
        """Move the scale towards that of these (rows, signals) returns, leaving every value as it is."""
        for signal, column in enumerate(torch.from_numpy(returns).T):
            if not (self.count[signal] or column.any()):
                continue
            self.count[signal] += 1
            old_mean, old_std = self.mean[signal].item(), self.std[signal].item()
            share = max(1 / self.count[signal].item(), _LEAST_SHARE)
            moved = blended(torch.tensor(old_mean), torch.tensor(old_std).double() ** 2, column, share)
            mean = moved[0].item()
            std = max(moved[1].sqrt().item(), _ROUNDING * abs(mean), _SMALLEST)
            if self.count[signal] > 1:  # before that the layer knows nothing, and the mean is the best guess
                weights = self.layer.weight[signal] * old_std
                bias = old_std * self.layer.bias[signal].item() + old_mean - mean
                # The scale shrinks no faster than the layer learns to, or its weights would grow without end.
                std = max(std, max(weights.abs().max().item(), abs(bias)) / _LARGEST_WEIGHT)
                self.layer.weight[signal], self.layer.bias[signal] = weights / std, bias / std
            self.mean[signal], self.std[signal] = mean, std

    def _blank(self, names: Sequence[str]) -> ValueHeads:
        return NormalizedValueHeads(self.layer.in_features, names)
