"""The trunk that actors, critics and reward models all use.

It is also what gets exported to Unity, which knows few operators. That is why this package reshapes to
fixed sizes, as in `reshape(-1, size)`, and never asks a tensor for its shape while acting.
"""

from __future__ import annotations

import math

from torch import Tensor, nn

from unitylab.data.columns import Array
from unitylab.data.errors import UsageError
from unitylab.data.specs import BehaviorSpec
from unitylab.training.networks import attention
from unitylab.training.networks.goals import GoalLayer
from unitylab.training.networks.images import image_encoder
from unitylab.training.networks.layers import dense, joined
from unitylab.training.networks.memory import Recurrence
from unitylab.training.settings import Network


class Body(nn.Module):
    """Encodes and joins the sensors and `extra` further values; then dense layers and an optional LSTM."""

    def __init__(self, spec: BehaviorSpec, network: Network, extra: int = 0) -> None:
        super().__init__()
        units, self._sensor_count = network.hidden_units, len(spec.observation_specs)
        sensors = {
            index: sensor
            for index, sensor in enumerate(spec.observation_specs)
            if all(sensor.shape) and not sensor.reward_term
        }
        if not sensors:
            raise UsageError("These agents observe nothing, so there is nothing to learn from. Add a sensor.")
        lists = {index: sensor for index, sensor in sensors.items() if attention.lists_entities(sensor)}
        self._lists = list(lists)
        self.widths = {  # of each other sensor, once it is a vector
            index: units if sensor.is_image else math.prod(sensor.shape)
            for index, sensor in sensors.items()
            if index not in lists
        }
        hyper = network.goal_conditioning_type == "hyper"
        self._goals = [index for index in self.widths if hyper and sensors[index].is_goal]

        self.image_encoders = nn.ModuleDict(
            {
                str(index): image_encoder(sensor, network.vis_encode_type, units)
                for index, sensor in sensors.items()
                if sensor.is_image
            }
        )
        width = sum(self.widths.values()) + extra
        self.attention = attention.EntityAttention(list(lists.values()), width) if lists else None
        width += attention.SIZE if lists else 0
        self.layers = dense(width, units, network.num_layers - bool(self._goals))
        goals = sum(self.widths[index] for index in self._goals)
        self.goal_layer = GoalLayer(units if self.layers else width, goals, units) if goals else None
        self.memory_size = network.memory.memory_size if network.memory else 0
        self.recurrence = Recurrence(units, self.memory_size) if self.memory_size else None
        self.size = self.memory_size // 2 or units

    def forward(
        self, inputs: list[Tensor], memory: Tensor | None = None, lengths: Array | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """From the sensors and any extra values to (rows, size) features and the next memory."""
        vectors = {index: self._as_vector(index, inputs[index]) for index in self.widths}
        parts = [*vectors.values(), *inputs[self._sensor_count :]]
        if self._lists and self.attention is not None:
            lists = [inputs[index] for index in self._lists]
            parts.append(self.attention(lists, joined(parts) if parts else None))
        features = self.layers(joined(parts))
        if self._goals and self.goal_layer is not None:
            features = self.goal_layer(features, joined([vectors[index] for index in self._goals]))
        if self.recurrence is None:
            return features, None
        return self.recurrence(features, memory, lengths)

    def _as_vector(self, index: int, values: Tensor) -> Tensor:
        if values.ndim == 2:
            return values
        if values.ndim == 4:
            return self.image_encoders[str(index)](values)
        return values.reshape(-1, self.widths[index])
