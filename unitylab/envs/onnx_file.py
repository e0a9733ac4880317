"""Opening an ONNX file made for Unity, and finding out what it expects."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from unitylab.data.errors import FileFormatError
from unitylab.data.extras import import_extra

_PURPOSE = "Running an ONNX model"
_HELPER_INPUTS = {"action_masks", "recurrent_in", "epsilon", "prev_action", "sequence_length"}
_REMEDY = "Use a file from ML-Agents' trainer or from model.export_onnx(…)."


def start_session(graph: Any) -> Any:
    """An onnxruntime session for an `onnx.ModelProto`."""
    runtime = import_extra("onnxruntime", _PURPOSE)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1  # the networks are small, and idle threads would spin
    options.log_severity_level = 4  # failures arrive as exceptions
    return runtime.InferenceSession(graph.SerializeToString(), options, providers=["CPUExecutionProvider"])


class OnnxFile:
    """A model of Unity's version 2 or 3. As in Unity, one run on zeros shows that it works."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._graph = _read(path)
        import_extra("onnxruntime", _PURPOSE)
        try:
            session = start_session(self._graph)
            # Without the batch axis. Like Unity, read any other axis of unknown size as 1.
            self.inputs: dict[str, tuple[int, ...]] = {
                port.name: tuple(size if isinstance(size, int) else 1 for size in port.shape[1:])
                for port in session.get_inputs()
            }
            zeros = {name: np.zeros((1, *shape), np.float32) for name, shape in self.inputs.items()}
            self.outputs = [port.name for port in session.get_outputs()]
            results = dict(zip(self.outputs, session.run(None, zeros), strict=True))
            sizes = {
                name: [int(size) for size in np.ravel(values)]
                for name, values in results.items()
                if name.endswith(("version_number", "memory_size", "output_shape", "is_continuous_control"))
            }
        except Exception as error:  # onnxruntime's errors share no base class
            raise FileFormatError(f"{path} cannot be run: {error!s:.300}\n{_REMEDY}") from error
        self.sensors = {name: shape for name, shape in self.inputs.items() if name not in _HELPER_INPUTS}
        self.is_random = any(_is_random(node) for node in self._graph.graph.node)
        self._read_sizes(sizes)

    def _read_sizes(self, sizes: dict[str, list[int]]) -> None:
        def constant(name: str) -> list[int]:
            if not sizes.get(name):
                raise FileFormatError(f"{self.path} is not a model for Unity: it lacks {name}. {_REMEDY}")
            return sizes[name]

        self.version, self.memory_size = constant("version_number")[0], constant("memory_size")[0]
        if self.version not in (2, 3) or (self.version == 2 and self.memory_size):
            kind = f"version {self.version}" + " with memory" * (self.version == 2)
            raise FileFormatError(
                f"{self.path} is a model of {kind}, which Unity no longer runs or does not know. "
                "Export it again as version 3."
            )
        remembers = self.inputs.get("recurrent_in") == (1, self.memory_size)
        if self.memory_size and not (remembers and "recurrent_out" in self.outputs):
            raise FileFormatError(f"{self.path} has memory, but no way in or out for it. {_REMEDY}")

        # For each kind of action: the output that holds it, and the constant with its size.
        kinds = {
            kind: (f"{kind}_actions", f"{kind}_action_output_shape")
            for kind in ("continuous", "discrete")
            if f"{kind}_actions" in self.outputs
        }
        if not kinds and "action" in self.outputs:  # the oldest files have one output for either kind
            kind = "continuous" if constant("is_continuous_control")[0] else "discrete"
            kinds = {kind: ("action", "action_output_shape")}
        if not kinds:
            raise FileFormatError(f"{self.path} has no output for actions. {_REMEDY}")
        self.action_outputs = {kind: output for kind, (output, _) in kinds.items()}
        self.continuous_size = constant(kinds["continuous"][1])[0] if "continuous" in kinds else 0
        # Version 2 gives only the sum of the branches' sizes.
        self.branches = tuple(constant(kinds["discrete"][1])) if "discrete" in kinds else ()

    def session(self, rng: np.random.Generator) -> Any:
        """A session whose sampling depends on `rng` alone."""
        onnx = import_extra("onnx", _PURPOSE)
        graph = onnx.ModelProto()
        graph.CopyFrom(self._graph)
        for node in filter(_is_random, graph.graph.node):
            others = [attribute for attribute in node.attribute if attribute.name != "seed"]
            del node.attribute[:]
            node.attribute.extend([*others, onnx.helper.make_attribute("seed", float(rng.integers(2**24)))])
        return start_session(graph)

    def __str__(self) -> str:
        sensors = ", ".join(f"{name} ({'×'.join(map(str, shape))})" for name, shape in self.sensors.items())
        actions = [f"{self.continuous_size} continuous"] if self.continuous_size else []
        if self.branches:
            sizes = ", ".join(map(str, self.branches))
            actions.append(f"discrete branches ({sizes})" if self.version > 2 else f"{sizes} options in all")
        return f"observations: {sensors or 'none'}; actions: {' and '.join(actions)}"


def _is_random(node: Any) -> bool:
    return bool(node.op_type.startswith(("Random", "Multinomial", "Bernoulli")))


def _read(path: Path) -> Any:
    if path.suffix.lower() == ".nn":
        raise FileFormatError(
            f"{path} is in Barracuda's own .nn format, which only Unity reads. Use an .onnx file instead."
        )
    onnx = import_extra("onnx", _PURPOSE)
    decode_error = import_extra("google.protobuf.message", _PURPOSE).DecodeError
    try:
        graph = onnx.ModelProto.FromString(path.read_bytes())
    except OSError as error:
        raise FileFormatError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except decode_error as error:
        raise FileFormatError(f"{path} is damaged, or is not an ONNX file. {_REMEDY}") from error
    if not graph.graph.node:
        raise FileFormatError(f"{path} is empty, or is not an ONNX file. {_REMEDY}")
    if any(tensor.external_data or tensor.data_location for tensor in _tensors(graph)):
        raise FileFormatError(
            f"{path} keeps its weights in other files, which are never opened. Export it as a single file."
        )
    return graph


def _tensors(message: Any) -> Iterator[Any]:
    """Every tensor, at any depth: they also sit in attributes, subgraphs and functions."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from _tensors(child)
