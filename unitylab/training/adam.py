"""The Adam optimiser, on one flat vector.

Small networks are bound by the cost of each torch call, not by arithmetic. This takes a handful of calls
however many layers there are, and it refuses a step that would spoil the weights.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from unitylab.data.errors import TrainingError
from unitylab.training.threads import both

_ADAM: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
}

Loss = Callable[[], Tensor]


class Adam:
    def __init__(self, parameters: Iterable[nn.Parameter], name: str) -> None:
        self._name = name
        self._parameters: list[Tensor] = [parameter for parameter in parameters if parameter.requires_grad]
        sizes = [parameter.numel() for parameter in self._parameters]
        self.size = sum(sizes)
        self._gradient, self._mean, self._square = flat = self._parameters[0].new_zeros(3, self.size)
        # The same memory again, cut to the shapes of the parameters.
        self._gradients, self._means, self._squares = (
            [part.view_as(like) for part, like in zip(whole.split(sizes), self._parameters, strict=True)]
            for whole in flat
        )
        self._steps = 0

    def minimize(self, loss: Tensor, learning_rate: float) -> None:
        """Take one step down the gradient of `loss`."""
        self._step(*self._slopes(loss), learning_rate)

    def minimize_both(self, first: Loss, second: Loss, learning_rate: float, *, at_once: bool) -> None:
        """The step for the sum of two losses that share no parameter. `at_once` takes a thread for each."""
        if not at_once:
            return self.minimize(first() + second(), learning_rate)
        (loss, parts), (other_loss, others) = both(
            lambda: self._slopes(first()), lambda: self._slopes(second())
        )
        merged = [other if part is None else part for part, other in zip(parts, others, strict=True)]
        return self._step(loss + other_loss, merged, learning_rate)

    def _slopes(self, loss: Tensor) -> tuple[float, Sequence[Tensor | None]]:
        """The loss, and its gradient for each parameter; None for one that has no effect on it."""
        return loss.item(), torch.autograd.grad(loss, self._parameters, allow_unused=True)

    def _step(self, loss: float, parts: Sequence[Tensor | None], learning_rate: float) -> None:
        with torch.no_grad():
            found = [
                torch.zeros_like(like) if part is None else part
                for part, like in zip(parts, self._gradients, strict=True)
            ]
            torch._foreach_copy_(self._gradients, found)
            if not math.isfinite(loss + self._gradient.dot(self._gradient).item()):
                raise TrainingError(
                    f"The {self._name} loss ({loss:.3g}) or its gradient is not finite, so the step "
                    "was not taken and the last good weights are kept. The usual causes are huge rewards, "
                    "huge observations without normalize=True, and too high a learning_rate."
                )
            self._steps += 1
            steps = [self._gradient.new_full((), self._steps)] * len(parts)
            # What torch.optim.Adam(fused=True) calls, without the optimiser's own cost around it.
            torch._fused_adam_(
                self._parameters,
                self._gradients,
                self._means,
                self._squares,
                [],
                steps,
                lr=learning_rate,
                **_ADAM,
            )

    def state_dict(self) -> dict[str, Any]:
        return {"mean": self._mean, "square": self._square, "steps": self._steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._mean.copy_(state["mean"])
        self._square.copy_(state["square"])
        self._steps = state["steps"]
