"""The graph that Unity expects: its inputs, outputs and constants, with masking and sampling inside."""

from __future__ import annotations

import io
import itertools
import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from unitylab.data.errors import UnityLabError, UsageError
from unitylab.data.extras import import_extra
from unitylab.data.specs import BehaviorSpec

OPSET, _IR_VERSION, _MODEL_VERSION = 9, 4, 3
_FORBIDDEN = -1e8  # finite, since Unity also runs the model with every option masked
_INT64 = 7  # ONNX's number for the type

Shapes = dict[str, tuple[int, ...]]  # by name, without the batch axis


class Outputs(NamedTuple):
    """Continuous actions are on the environment's scale. Logits are not masked yet."""

    likeliest: Tensor | None
    sampled: Tensor | None
    logits: Tensor | None
    memory: Tensor | None


class UnityPolicy(nn.Module):
    """A policy with Unity's inputs and outputs. Subclasses supply `decide`."""

    def __init__(self, spec: BehaviorSpec, memory_size: int) -> None:
        super().__init__()
        self.spec, self.memory_size = spec, memory_size
        actions = spec.action_spec
        self.inputs: Shapes = {f"obs_{i}": sensor.shape for i, sensor in enumerate(spec.observation_specs)}
        self.outputs: Shapes = {}
        for kind, size in (("continuous", actions.continuous_size), ("discrete", actions.discrete_size)):
            if size:
                self.outputs |= {f"{kind}_actions": (size,), f"deterministic_{kind}_actions": (size,)}
        if actions.discrete_size:
            self.inputs["action_masks"] = (sum(actions.discrete_branches),)
        if memory_size:
            self.inputs["recurrent_in"] = self.outputs["recurrent_out"] = (1, memory_size)

    def decide(self, sensors: list[Tensor], memory: Tensor | None, masks: Tensor | None) -> Outputs:
        raise NotImplementedError

    def evaluate(self, feed: dict[str, Tensor]) -> tuple[Outputs, list[Tensor]]:
        """The result, and the masked logits of each branch."""
        sensors = [values for name, values in feed.items() if name.startswith("obs_")]
        memory = feed["recurrent_in"].reshape(-1, self.memory_size) if self.memory_size else None
        result = self.decide(sensors, memory, 1 - feed["action_masks"] if "action_masks" in feed else None)
        if result.logits is None:
            return result, []
        allowed = feed["action_masks"]
        logits = result.logits * allowed + (1 - allowed) * _FORBIDDEN
        edges = itertools.accumulate(self.spec.action_spec.discrete_branches, initial=0)
        return result, [logits[:, start:end] for start, end in itertools.pairwise(edges)]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        result, branches = self.evaluate(dict(zip(self.inputs, inputs, strict=True)))
        outputs = [part for part in (result.sampled, result.likeliest) if part is not None]
        if branches:
            outputs.append(torch.cat([_Draw.apply(branch.log_softmax(1)) for branch in branches], dim=1))
            outputs.append(torch.cat([branch.argmax(1, keepdim=True) for branch in branches], dim=1))
        if result.memory is not None:
            outputs.append(result.memory.reshape(-1, 1, self.memory_size))
        return tuple(outputs)


class _Draw(torch.autograd.Function):
    """Samples from log-probabilities. Exporting torch.multinomial would take the log of a masked 0."""

    @staticmethod
    def forward(context: Any, log_probs: Tensor) -> Tensor:
        return log_probs.argmax(1, keepdim=True)  # only its shape and type are used, while tracing

    @staticmethod
    def symbolic(graph: Any, log_probs: Any) -> Any:
        return graph.op("Multinomial", log_probs, dtype_i=_INT64, sample_size_i=1)


def build_graph(exported: UnityPolicy) -> Any:
    """An `onnx.ModelProto`."""
    onnx = import_extra("onnx", "Exporting to ONNX")
    model = onnx.ModelProto.FromString(_trace(exported))
    model.ir_version, model.producer_name, model.producer_version = _IR_VERSION, "unitylab", ""
    graph, actions = model.graph, exported.spec.action_spec

    def port(name: str, shape: tuple[int | str, ...]) -> Any:
        kind = _INT64 if name.endswith("discrete_actions") else onnx.TensorProto.FLOAT
        return onnx.helper.make_tensor_value_info(name, kind, shape)

    # Tracing drops unused inputs and leaves some sizes open, and Unity accepts neither.
    del graph.input[:], graph.output[:], graph.value_info[:]
    graph.input.extend(port(name, ("batch", *shape)) for name, shape in exported.inputs.items())
    graph.output.extend(port(name, ("batch", *shape)) for name, shape in exported.outputs.items())

    constants: dict[str, Any] = {"version_number": [_MODEL_VERSION], "memory_size": [exported.memory_size]}
    if actions.continuous_size:
        constants["continuous_action_output_shape"] = [actions.continuous_size]
    if actions.discrete_size:
        constants["discrete_action_output_shape"] = [actions.discrete_branches]
    for name, values in constants.items():
        graph.initializer.append(onnx.numpy_helper.from_array(np.array(values, np.float32), name))
        graph.output.append(port(name, np.shape(values)))
    return model


def _trace(exported: UnityPolicy) -> bytes:
    example = tuple(torch.ones(2, *shape) for shape in exported.inputs.values())
    file = io.BytesIO()
    options: dict[str, Any] = {"dynamo": False} if torch.__version__ >= "2.5" else {}  # dynamo has no opset 9
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they say what might go wrong; the check finds out what did
            torch.onnx.export(
                exported,
                example,
                file,  # type: ignore[arg-type]
                opset_version=OPSET,
                input_names=list(exported.inputs),
                output_names=list(exported.outputs),
                dynamic_axes={name: {0: "batch"} for name in exported.inputs},
                **options,
            )
    except UnityLabError:
        raise
    except RuntimeError as error:
        cause = str(error).partition(". ")[0]  # the rest advises another opset
        raise UsageError(
            f"The network cannot be written in ONNX opset {OPSET}, which Unity needs: {cause:.300}.\n"
            "Replace that operation with simpler ones."
        ) from error
    return file.getvalue()
