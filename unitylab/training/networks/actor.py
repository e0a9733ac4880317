"""The policy's network, and the distribution over actions that it gives."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from unitylab.data.columns import Array, clipped
from unitylab.data.specs import BehaviorSpec
from unitylab.training.networks.body import Body
from unitylab.training.networks.layers import Head, Senses, linear
from unitylab.training.settings import Network

FORBIDDEN = -1e8  # finite, so that a fully masked row gives no NaN
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
RAW_RANGE = 3.0  # raw actions from -3 to 3 span the environment's -1 to 1


class Distribution(NamedTuple):
    """A Gaussian over raw continuous actions, and a categorical for each branch."""

    mean: Tensor | None  # (rows, continuous)
    log_std: Tensor | None  # the same, or (continuous,) when all rows share it
    branches: list[Tensor]  # log-probabilities, (rows, options) each

    def log_prob(self, raw: Tensor | None, discrete: Tensor) -> Tensor:
        """(rows, continuous + branches): one log-probability for each part of the action."""
        parts = [
            branch.gather(1, discrete[:, index, None].long()) for index, branch in enumerate(self.branches)
        ]
        if raw is not None and self.mean is not None and self.log_std is not None:
            deviations = (raw - self.mean) / self.log_std.exp()
            # -½ deviation² - ln σ - ln √2π
            parts.insert(0, (-LOG_ROOT_TWO_PI - self.log_std).addcmul(deviations, deviations, value=-0.5))
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    def sample_raw(self, rng: np.random.Generator) -> Tensor:
        """Raw continuous actions, through which gradients reach the mean and the spread."""
        assert self.mean is not None and self.log_std is not None
        noise = torch.from_numpy(rng.standard_normal(self.mean.shape, np.float32))
        return self.mean + self.log_std.exp() * noise.to(self.mean.device)

    def entropy(self) -> Tensor:
        """Averaged over rows: the mean over continuous actions plus the sum over branches."""
        parts = [-(branch.exp() * branch).sum(1).mean() for branch in self.branches]
        if self.log_std is not None:
            parts.append(self.log_std.mean() + (0.5 + LOG_ROOT_TWO_PI))
        return sum(parts[1:], parts[0])


class Actor(nn.Module):
    """`senses`, then `body`, then `distribution`. Learners call the stages one by one to share their work."""

    def __init__(self, spec: BehaviorSpec, network: Network) -> None:
        super().__init__()
        self.spec = spec
        self.senses = Senses(spec, network.normalize)
        self.body = Body(spec, network)
        continuous, self._branches = (
            spec.action_spec.continuous_size,
            list(spec.action_spec.discrete_branches),
        )
        self.mean = linear(self.body.size, continuous, gain=0.2) if continuous else None
        self.log_std = nn.Parameter(torch.zeros(continuous)) if continuous else None
        self.logits = linear(self.body.size, sum(self._branches), gain=0.1) if self._branches else None

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def heads(self) -> dict[str, Head | None]:
        return {"mean": self.mean, "log_std": self.log_std, "logits": self.logits}

    def distribution(self, features: Tensor, forbidden: Tensor) -> Distribution:
        branches = []
        if self.logits is not None:
            logits = self.logits(features).masked_fill(forbidden, FORBIDDEN)
            parts = logits.split(self._branches, dim=1) if len(self._branches) > 1 else [logits]
            branches = [part.log_softmax(1) for part in parts]
        return Distribution(None if self.mean is None else self.mean(features), self.log_std, branches)

    def squash(self, raw: Tensor) -> Tensor:
        """Raw continuous actions on the environment's scale."""
        return raw.clamp(-RAW_RANGE, RAW_RANGE) / RAW_RANGE

    def squash_array(self, raw: Array) -> Array:
        return clipped(raw, -RAW_RANGE, RAW_RANGE) / RAW_RANGE
