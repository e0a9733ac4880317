"""The Adam optimiser, on one flat vector.

Small networks are bound by the cost of each torch call, not by arithmetic. This takes a handful of calls
however many layers there are, and it refuses a step that would spoil the weights.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from unitylab.data.errors import TrainingError

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.999, 1e-8


class Adam:
    def __init__(self, parameters: Iterable[nn.Parameter], name: str) -> None:
        self._name = name
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        sizes = [parameter.numel() for parameter in self._parameters]
        self._mean, self._square, self._change = self._parameters[0].new_zeros(3, sum(sizes))
        self._changes = [
            part.view(parameter.shape)
            for part, parameter in zip(self._change.split(sizes), self._parameters, strict=True)
        ]
        self._steps = 0

    def minimize(self, loss: Tensor, learning_rate: float) -> None:
        """Take one step down the gradient of `loss`."""
        parts = torch.autograd.grad(loss, self._parameters, allow_unused=True, materialize_grads=True)
        with torch.no_grad():
            gradient = torch.cat([part.reshape(-1) for part in parts])
            if not math.isfinite(loss.item() + gradient.dot(gradient).item()):
                raise TrainingError(
                    f"The {self._name} loss ({loss.item():.3g}) or its gradient is not finite, so the step "
                    "was not taken and the last good weights are kept. The usual causes are huge rewards, "
                    "huge observations without normalize=True, and too high a learning_rate."
                )
            self._steps += 1
            self._mean.lerp_(gradient, 1 - _MEAN_DECAY)
            self._square.lerp_(gradient.square_(), 1 - _SQUARE_DECAY)
            # Both averages start at zero; these factors undo that bias.
            mean_bias, root_bias = 1 - _MEAN_DECAY**self._steps, math.sqrt(1 - _SQUARE_DECAY**self._steps)
            torch.div(self._mean, self._square.sqrt().add_(_EPSILON * root_bias), out=self._change)
            torch._foreach_add_(self._parameters, self._changes, alpha=-learning_rate * root_bias / mean_bias)  # type: ignore[arg-type]

    def state_dict(self) -> dict[str, Any]:
        return {"mean": self._mean, "square": self._square, "steps": self._steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._mean.copy_(state["mean"])
        self._square.copy_(state["square"])
        self._steps = state["steps"]
