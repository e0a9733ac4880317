"""Trying an exported graph against the network that it came from."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from unitylab.data.columns import Array
from unitylab.data.errors import UnityLabError, UsageError, warn
from unitylab.envs.onnx.session import start_session
from unitylab.training.export.graph import UnityPolicy

# Those in the models that ML-Agents ships, and some more that Barracuda's manual lists.
_KNOWN_TO_UNITY = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Sqrt", "Exp", "Log", "Clip", "Less", "Cast"),
    *("Gemm", "MatMul", "Conv", "LSTM", "Relu", "LeakyRelu", "Sigmoid", "Softmax"),
    *("Constant", "Identity", "Concat", "Reshape", "Slice", "Squeeze", "Unsqueeze", "Transpose"),
    *("ArgMax", "ReduceMean", "ReduceSum", "Multinomial", "RandomNormalLike"),
    *("Tanh", "LogSoftmax", "MaxPool", "AveragePool", "GlobalAveragePool", "BatchNormalization", "Flatten"),
}
_TOLERANCE = 1e-3
_REMEDY = (
    "Nothing was written. A network must have finite weights, treat each row by itself, "
    "and use neither random numbers nor Python conditions on a tensor's values."
)


def check_graph(model: Any, exported: UnityPolicy) -> None:
    """Raise unless onnxruntime and torch agree on zeros, on one row and on several."""
    rng = np.random.default_rng(0)
    zeros = {name: np.zeros((1, *shape), np.float32) for name, shape in exported.inputs.items()}
    try:
        session = start_session(model)
        for feed in (zeros, _probe(exported, 1, rng), _probe(exported, 7, rng)):
            results = dict(zip(exported.outputs, session.run(list(exported.outputs), feed), strict=True))
            _compare(results, exported, feed)
    except UnityLabError:
        raise
    except Exception as error:  # onnxruntime's errors share no base class
        raise UsageError(f"The exported graph does not run: {error!s:.300}\n{_REMEDY}") from error
    if unknown := sorted({node.op_type for node in model.graph.node} - _KNOWN_TO_UNITY):
        warn(
            f"The file uses operators that ML-Agents' own models do not: {', '.join(unknown)}. "
            "It runs here, but check that your version of Unity imports it."
        )


def _probe(exported: UnityPolicy, rows: int, rng: np.random.Generator) -> dict[str, Array]:
    feed = {
        name: rng.uniform(0 if len(shape) == 3 else -1, 1, (rows, *shape)).astype(np.float32)
        for name, shape in exported.inputs.items()
    }
    if "action_masks" in feed:
        feed["action_masks"] = (feed["action_masks"] > -0.5).astype(np.float32)
    return feed


def _compare(results: dict[str, Array], exported: UnityPolicy, feed: dict[str, Array]) -> None:
    result, branches = exported.evaluate({name: torch.tensor(values) for name, values in feed.items()})
    pairs = []  # an output's name, what the graph gave, and what torch gives
    if result.likeliest is not None:
        name = "deterministic_continuous_actions"
        pairs.append((name, results[name], result.likeliest))
    if result.memory is not None:
        pairs.append(("recurrent_out", results["recurrent_out"][:, 0], result.memory))
    # Choices are compared by their logits, since a near tie may go either way.
    for index, logits in enumerate(branches):
        name = "deterministic_discrete_actions"
        chosen = np.take_along_axis(logits.numpy(), results[name][:, index, None], axis=1)
        pairs.append((name, chosen, logits.amax(1, keepdim=True)))
    for name, given, expected in pairs:
        if not expected.isfinite().all():
            raise UsageError(f"The network gives NaN or infinity for {name}. {_REMEDY}")
        if given.shape != expected.shape or not np.allclose(given, expected.numpy(), _TOLERANCE, _TOLERANCE):
            raise UsageError(
                f"The exported graph and the network disagree on {name}, in a batch of {len(expected)}. "
                + _REMEDY
            )
