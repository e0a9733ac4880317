"""How likely each action is, in arrays. Acting and PPO use this; SAC and cloning use `Distribution`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from unitylab.data.columns import Array, clipped
from unitylab.data.specs import ActionSpec, split_branches
from unitylab.training.networks.actor import FORBIDDEN, LOG_ROOT_TWO_PI
from unitylab.training.networks.soft import LOG_STD_RANGE


class Chances(NamedTuple):
    """A Gaussian over raw continuous actions, and a categorical for each branch."""

    mean: Array | None  # (rows, continuous)
    log_std: Array | None  # the same, or (continuous,) when all rows share it
    branches: list[Array]  # log-probabilities, (rows, options) each

    def log_probs(self, raw: Array | None, discrete: Array) -> Array:
        """(rows, continuous + branches): one log-probability for each part of the action."""
        parts = [
            branch[np.arange(len(branch)), discrete[:, index], None]
            for index, branch in enumerate(self.branches)
        ]
        if raw is not None and self.log_std is not None:
            deviations = (raw - self.mean) / np.exp(self.log_std)
            parts.insert(0, -0.5 * deviations**2 - (self.log_std + LOG_ROOT_TWO_PI))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def entropy(self) -> float:
        """Averaged over rows: the mean over continuous actions plus the sum over branches."""
        total = -sum((np.exp(branch) * branch).sum() / len(branch) for branch in self.branches)
        if self.log_std is not None:
            total += self.log_std.sum() / self.log_std.size + 0.5 + LOG_ROOT_TWO_PI
        return float(total)

    def slopes(self, raw: Array | None, discrete: Array, weights: Array, beta: float) -> dict[str, Array]:
        """The slopes of Σ weights × log_probs - beta × entropy, by "mean", "log_std" and "logits"."""
        slopes, continuous = {}, weights.shape[1] - len(self.branches)
        if raw is not None and self.log_std is not None:
            std, own = np.exp(self.log_std), weights[:, :continuous]
            deviations = (raw - self.mean) / std
            # An action gets likelier as the mean nears it, and as σ nears its distance from the mean.
            slopes["mean"] = own * deviations / std
            slopes["log_std"] = (own * (deviations**2 - 1)).sum(0) - beta / continuous
        parts = []
        for index, branch in enumerate(self.branches):
            chances, own = np.exp(branch), weights[:, continuous + index]
            entropies = -(chances * branch).sum(1, keepdims=True)
            # Raising a logit makes its option likelier, at the cost of each option in proportion.
            part = chances * (beta / len(branch) * (branch + entropies) - own[:, None])
            part[np.arange(len(branch)), discrete[:, index]] += own
            parts.append(part)
        if parts:
            slopes["logits"] = np.concatenate(parts, axis=1)
        return slopes


def chances_of(spec: ActionSpec, outputs: dict[str, Array], forbidden: Array) -> Chances:
    """From the outputs of an actor's heads."""
    log_std = clipped(outputs["spread"], *LOG_STD_RANGE) if "spread" in outputs else outputs.get("log_std")
    branches = []
    if "logits" in outputs:
        logits = np.where(forbidden, np.float32(FORBIDDEN), outputs["logits"])
        for part in split_branches(spec, logits):
            part = part - part.max(1, keepdims=True)  # so that exp cannot overflow
            branches.append(part - np.log(np.exp(part).sum(1, keepdims=True)))
    return Chances(outputs.get("mean"), log_std, branches)
