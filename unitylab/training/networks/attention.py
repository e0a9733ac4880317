"""Attention over sensors that list a varying number of entities."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, silu

from unitylab.data.specs import DimensionProperty, ObservationSpec
from unitylab.training.networks.layers import joined, linear

SIZE, _HEADS = 128, 4
_PADDING = 0.01  # a row whose squared length is below this is not an entity
_IGNORED = -1e6  # finite, so that an empty list gives no NaN


def lists_entities(sensor: ObservationSpec) -> bool:
    return len(sensor.shape) == 2 and sensor.dimension_property[0] == DimensionProperty.VARIABLE_SIZE


class EntityAttention(nn.Module):
    """Lets all entities look at each other once, then averages them. Their order makes no difference."""

    def __init__(self, sensors: Sequence[ObservationSpec], context: int) -> None:
        """`context` counts the agent's other observations, which are joined to each entity."""
        super().__init__()
        self._rows = sum(sensor.shape[0] for sensor in sensors)
        self.embeddings = nn.ModuleList(linear(sensor.shape[1], SIZE) for sensor in sensors)
        self.context = linear(context, SIZE) if context else None
        self.query, self.key, self.value = (linear(SIZE, SIZE) for _ in range(3))
        self.key.register_parameter("bias", None)  # it would shift all scores alike, which softmax ignores
        self.output = linear(SIZE, SIZE, gain=0.5)

    def forward(self, lists: list[Tensor], context: Tensor | None) -> Tensor:
        """From one (rows, entities, features) tensor for each sensor to (rows, SIZE)."""
        lengths = joined([(entities * entities).sum(2, keepdim=True) for entities in lists])
        padding = (lengths < _PADDING).float()  # (rows, entities, 1)
        embedded = joined([embed(entities) for embed, entities in zip(self.embeddings, lists, strict=True)])
        if self.context is not None:
            embedded = embedded + self.context(context).unsqueeze(1)
        embedded = layer_norm(silu(embedded), (SIZE,))

        query, key, value = (self._by_head(layer(embedded)) for layer in (self.query, self.key, self.value))
        scores = query @ key.transpose(2, 3) / math.sqrt(SIZE // _HEADS)
        weights = torch.softmax(scores + padding.reshape(-1, 1, 1, self._rows) * _IGNORED, dim=3)
        heard = (weights @ value).transpose(1, 2).reshape(-1, self._rows, SIZE)

        present = 1 - padding
        results = layer_norm(embedded + self.output(heard), (SIZE,))
        return (results * present).sum(1) / (present.sum(1) + 1e-7)

    def _by_head(self, values: Tensor) -> Tensor:
        """(rows, heads, entities, SIZE / heads)"""
        return values.reshape(-1, self._rows, _HEADS, SIZE // _HEADS).transpose(1, 2)
