"""A plain actor's forward pass in numpy, for acting.

For a dozen agents the arithmetic is slight, and the cost is that of each call, which in numpy is a third
of torch's. The arrays here share the actor's memory, so they follow its learning.
"""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from torch import Tensor, nn

from unitylab.data.columns import Array
from unitylab.data.frames import Frames
from unitylab.data.specs import split_branches
from unitylab.training.networks.actor import FORBIDDEN, Actor
from unitylab.training.networks.body import Body
from unitylab.training.networks.layers import NORMAL_RANGE, Normalizer, Senses
from unitylab.training.networks.soft import LOG_STD_RANGE, SoftActor

_PLAIN_PARTS = (Actor, SoftActor, Senses, Normalizer, Body, nn.Linear, nn.SiLU, nn.Sequential, nn.ModuleDict)
_MOST_PRODUCTS = 2**18  # in one layer. Beyond it numpy starts threads of its own, and torch is as quick

Layer = tuple[Array, Array]  # weights and biases


class Shortcut:
    """`most_rows` is how many agents it is good for: none, if the actor is not plain."""

    def __init__(self, actor: Actor) -> None:
        self._actor, self.most_rows = actor, 0
        if not _is_plain(actor):
            return
        self._scales = {
            int(index): (_array(one.get_buffer("mean")), _array(one.get_buffer("variance")))
            for index, one in actor.senses.normalizers.items()
        }
        self._layers = [_layer(layer) for layer in list(actor.body.layers)[::2]]
        heads = {name: getattr(actor, name, None) for name in ("mean", "spread", "logits")}
        self._heads = {name: _layer(head) for name, head in heads.items() if head is not None}
        self._log_std = None if actor.log_std is None else _array(actor.log_std)
        self.most_rows = _MOST_PRODUCTS // max(w.size for w, _ in [*self._layers, *self._heads.values()])

    def __deepcopy__(self, memo: dict[int, Any]) -> Shortcut:
        return Shortcut(copy.deepcopy(self._actor, memo))  # copied arrays would follow no actor

    def distribution(self, frames: Frames) -> tuple[Array | None, Array | None, list[Array]]:
        """As `Actor.distribution`, from the sensors on."""
        inputs = [self._sensed(index, frames.sensors[index]) for index in self._actor.body.widths]
        features = inputs[0] if len(inputs) == 1 else np.concatenate(inputs, axis=1)
        for weights, biases in self._layers:
            half = (features.dot(weights) + biases) * 0.5
            features = half + half * np.tanh(half)  # SiLU, in a form that cannot overflow
        heads = {name: features.dot(weights) + biases for name, (weights, biases) in self._heads.items()}
        log_std = heads["spread"].clip(*LOG_STD_RANGE) if "spread" in heads else self._log_std
        branches = []
        if "logits" in heads:
            heads["logits"][frames.mask] = FORBIDDEN
            for logits in split_branches(self._actor.spec.action_spec, heads["logits"]):
                branches.append(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
        return heads.get("mean"), log_std, branches

    def _sensed(self, index: int, values: Array) -> Array:
        if index not in self._scales:
            return values.reshape(len(values), -1)
        mean, variance = self._scales[index]
        return np.minimum(np.maximum((values - mean) / np.sqrt(variance), -NORMAL_RANGE), NORMAL_RANGE)


def _is_plain(actor: Actor) -> bool:
    """Dense layers on the CPU, which nobody has changed or put hooks on."""
    layers = [type(layer) for layer in actor.body.layers]
    return (
        actor.device.type == "cpu"
        and layers == [nn.Linear, nn.SiLU] * (len(layers) // 2)
        and all(type(part) in _PLAIN_PARTS for part in actor.modules())
        and all(part.bias is not None for part in actor.modules() if isinstance(part, nn.Linear))
        and not any(part._forward_hooks or part._forward_pre_hooks for part in actor.modules())
    )


def _layer(layer: Any) -> Layer:
    return _array(layer.weight).T, _array(layer.bias)


def _array(tensor: Tensor) -> Array:
    return tensor.detach().numpy()
