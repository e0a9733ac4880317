"""torch's Adam, kept in step with networks that people edit, and a guard for any optimiser."""

from __future__ import annotations

import math
import weakref
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from unitylab.data.errors import TrainingError

USUAL_CAUSES = (
    "That step was not taken, so the last good weights are kept. The usual causes are too high a "
    "learning_rate, huge observations with normalize=False, and a few huge rewards."
)
_MOMENTS = {"mean": "exp_avg", "square": "exp_avg_sq"}  # their names in a save, and in torch
_guarded: weakref.WeakSet[torch.optim.Optimizer] = weakref.WeakSet()


class Adam(torch.optim.Adam):
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        given = list(parameters)
        super().__init__(given, fused=not given[0].is_meta)
        self.follow(given)

    def follow(self, parameters: Iterable[Tensor]) -> None:
        """Train these from now on. Those that stay keep their running averages."""
        state = {one: self.state.get(one) or _no_steps_yet(one) for one in parameters}
        self.param_groups[0]["params"], self.state = list(state), defaultdict(dict, state)

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self.state:  # torch's own also calls its profiler, which costs ten times as much
            parameter.grad = None if set_to_none or parameter.grad is None else parameter.grad.zero_()

    def state_dict(self) -> dict[str, Any]:
        """Flat, and without torch's own settings, which change between its versions."""
        states = self.state.values()
        flat = {name: torch.cat([one[key].flatten() for one in states]) for name, key in _MOMENTS.items()}
        return {**flat, "steps": torch.stack([one["step"] for one in states])}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Parameters beyond the saved ones, which a subclass has added, start afresh."""
        start, steps = 0, torch.as_tensor(state["steps"])
        for index, one in enumerate(self.state.values()):
            if start < len(state["mean"]):
                one["step"].fill_(steps[index] if steps.ndim else steps)
                for name, key in _MOMENTS.items():
                    one[key].copy_(state[name][start : start + one[key].numel()].view(one[key].shape))
                start += one["exp_avg"].numel()


def _no_steps_yet(parameter: Tensor) -> dict[str, Tensor]:
    step = torch.zeros((), dtype=torch.float32, device=parameter.device)
    return {"step": step, **{key: torch.zeros_like(parameter) for key in _MOMENTS.values()}}


def minimize(optimizer: torch.optim.Optimizer, loss: Tensor, learning_rate: float | None = None) -> None:
    """Take one step down the gradient of `loss`, which reaches no other optimiser's parameters."""
    if learning_rate is not None:
        optimizer.param_groups[0]["lr"] = learning_rate
    trained = [one for group in optimizer.param_groups for one in group["params"] if one.requires_grad]
    if trained and loss.requires_grad:
        guard(optimizer)
        optimizer.zero_grad()
        loss.backward(inputs=trained)
        optimizer.step()


def exchange(optimizer: torch.optim.Optimizer, successors: dict[Tensor, Tensor]) -> None:
    """Have it train each of these new parameters in the place of the old one."""
    for group in optimizer.param_groups:
        group["params"] = [successors.get(one, one) for one in group["params"]]
    for old in successors:
        optimizer.state.pop(old, None)


def guard(optimizer: torch.optim.Optimizer) -> None:
    """Have it check the gradients before each step, since one bad step would spoil the weights for good."""
    if optimizer not in _guarded:
        optimizer.register_step_pre_hook(_require_finite_gradients)
        _guarded.add(optimizer)


def _require_finite_gradients(optimizer: torch.optim.Optimizer, *_: object) -> None:
    parameters = (parameter for group in optimizer.param_groups for parameter in group["params"])
    if gradients := [one.grad.flatten() for one in parameters if one.grad is not None]:
        flat = torch.cat(gradients)
        if not math.isfinite(flat.dot(flat)):
            raise TrainingError(f"The gradient of the loss is not finite. {USUAL_CAUSES}")
