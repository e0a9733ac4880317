"""What Unity asks of an ONNX file, checked without any of the exporter's code."""

import numpy as np
import onnx
import onnxruntime

FLOAT, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64
OPERATORS = """
    Add ArgMax Cast Clip Concat Constant Conv Div Exp Gemm Identity LSTM LeakyRelu Less Log LogSoftmax MatMul
    MaxPool Mul Multinomial Pow RandomNormalLike ReduceMean ReduceSum Relu Reshape Sigmoid Slice Softmax Sqrt
    Squeeze Sub Tanh Transpose Unsqueeze
"""


def run(path, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(path), options)
    return dict(zip([port.name for port in session.get_outputs()], session.run(None, feed), strict=True))


def ports(values):
    """Name → (type, *shape), with None for a size that is left open."""
    return {
        value.name: (
            value.type.tensor_type.elem_type,
            *(
                size.dim_value if size.HasField("dim_value") else None
                for size in value.type.tensor_type.shape.dim
            ),
        )
        for value in values
    }


def check_rules(path, spec, memory=0):
    model = onnx.load(path, load_external_data=False)
    onnx.checker.check_model(model, full_check=True)
    graph = model.graph
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 9)]
    assert model.ir_version in (4, 6)
    assert not any(tensor.external_data for tensor in graph.initializer)
    assert {node.op_type for node in graph.node} <= set(OPERATORS.split())

    continuous, branches = spec.action_spec.continuous_size, spec.action_spec.discrete_branches
    inputs = {f"obs_{i}": (FLOAT, None, *sensor.shape) for i, sensor in enumerate(spec.observation_specs)}
    outputs, constants = {}, {"version_number": [3], "memory_size": [memory]}
    if continuous:
        outputs["continuous_actions"] = outputs["deterministic_continuous_actions"] = FLOAT, None, continuous
        constants["continuous_action_output_shape"] = [continuous]
    if branches:
        inputs["action_masks"] = FLOAT, None, sum(branches)
        outputs["discrete_actions"] = outputs["deterministic_discrete_actions"] = INT64, None, len(branches)
        constants["discrete_action_output_shape"] = [list(branches)]
    if memory:
        inputs["recurrent_in"] = outputs["recurrent_out"] = FLOAT, None, 1, memory
    assert ports(graph.input) == inputs
    assert ports(graph.output) == outputs | {name: (FLOAT, *np.shape(v)) for name, v in constants.items()}

    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for name, values in constants.items():  # Barracuda reads them without running the graph
        assert stored[name].dtype == np.float32 and stored[name].tolist() == values

    for rows in (1, 7):  # Unity's checker and its finished agents both send zeros, mask included
        results = run(path, {name: np.zeros((rows, *port[2:]), np.float32) for name, port in inputs.items()})
        for name, port in outputs.items():
            assert results[name].shape == (rows, *port[2:]) and np.isfinite(results[name]).all()
            if "discrete" in name:
                assert ((results[name] >= 0) & (results[name] < branches)).all()
