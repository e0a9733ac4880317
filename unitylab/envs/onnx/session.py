"""Running a graph as if every trainer had laid out its inputs and outputs alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.extras import import_extra
from unitylab.envs.onnx.reading import PURPOSE

_INTEGERS = {"tensor(int32)": np.int32, "tensor(int64)": np.int64}


def start_session(graph: Any) -> Any:
    """An onnxruntime session for an `onnx.ModelProto`."""
    runtime = import_extra("onnxruntime", PURPOSE)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1  # the networks are small, and idle threads would spin
    options.log_severity_level = 4  # failures arrive as exceptions
    return runtime.InferenceSession(graph.SerializeToString(), options, providers=["CPUExecutionProvider"])


class Session:
    """Takes images with their channels first, and names without a suffix.

    ML-Agents' TensorFlow trainer ended each name in ":0", and its images have their channels last.
    """

    def __init__(self, graph: Any) -> None:
        self._session = start_session(graph)
        self._inputs = {port.name.removesuffix(":0"): port for port in self._session.get_inputs()}
        self.outputs = {port.name.removesuffix(":0"): port.name for port in self._session.get_outputs()}
        # Without the batch axis. Like Unity, read any other axis of unknown size as 1.
        self.inputs: dict[str, tuple[int, ...]] = {
            name: tuple(size if isinstance(size, int) else 1 for size in port.shape[1:])
            for name, port in self._inputs.items()
        }
        self._channels_last = [
            name for name, port in self._inputs.items() if port.name != name and len(port.shape) == 4
        ]
        for name in self._channels_last:
            height, width, channels = self.inputs[name]
            self.inputs[name] = channels, height, width
        self._types = {name: _INTEGERS.get(port.type, np.float32) for name, port in self._inputs.items()}
        self._names = {name: port.name for name, port in self._inputs.items()}

    def run(self, outputs: Sequence[str], feed: dict[str, Array]) -> list[Array]:
        feed = feed | {name: np.moveaxis(feed[name], 1, -1) for name in self._channels_last}
        given = {
            self._names[name]: values.astype(self._types[name], copy=False) for name, values in feed.items()
        }
        return list(self._session.run([self.outputs[name] for name in outputs], given))

    def run_by_row(self, outputs: Sequence[str], feed: dict[str, Array], rows: int) -> list[Array]:
        """For a graph that takes one agent at a time."""
        results = [
            self.run(outputs, {name: values[row : row + 1] for name, values in feed.items()})
            for row in range(rows)
        ]
        return [np.stack(parts) for parts in zip(*results, strict=True)]
