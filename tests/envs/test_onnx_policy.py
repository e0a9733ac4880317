import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import unitylab as ul


def write(path, inputs, nodes, version=3, memory_size=0, **sizes):
    """A model whose outputs are its constants and the result of each node."""
    constants = {"version_number": [version], "memory_size": [memory_size], **sizes}
    graph = helper.make_graph(
        nodes,
        "test",
        [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", *shape])
            for name, shape in inputs.items()
        ],
        [
            helper.make_empty_tensor_value_info(name)
            for name in [*constants, *(node.output[0] for node in nodes)]
        ],
        [numpy_helper.from_array(np.float32(values), name) for name, values in constants.items()],
    )
    onnx.save(helper.make_model(graph, ir_version=4, opset_imports=[helper.make_opsetid("", 9)]), path)
    return path


def echo(path, **options):
    node = helper.make_node("Identity", ["obs_0"], ["continuous_actions"])
    return write(path, {"obs_0": (8,)}, [node], continuous_action_output_shape=[8], **options)


def deciding(*obs, masks=None):
    return ul.DecisionSteps(obs, np.zeros(len(obs[0])), range(len(obs[0])), masks)


def test_memory_follows_the_slot_and_is_cleared_when_an_episode_starts(tmp_path):
    nodes = [
        helper.make_node("Unsqueeze", ["obs_0"], ["seen"], axes=[1]),
        helper.make_node("Add", ["seen", "recurrent_in"], ["recurrent_out"]),
        helper.make_node("Squeeze", ["recurrent_out"], ["continuous_actions"], axes=[1]),
    ]
    inputs = {"obs_0": (1,), "recurrent_in": (1, 1)}
    policy = ul.OnnxPolicy(
        write(tmp_path / "sum.onnx", inputs, nodes, memory_size=1, continuous_action_output_shape=[1])
    )
    policy(deciding([[1], [2], [3]]))
    later = deciding([[10], [10], [10]])
    later.slot, later.first = np.array([2, 1, 0]), np.array([False, True, False])
    assert policy(later).continuous[:, 0].tolist() == [13, 10, 11]
    assert len(policy(deciding(np.zeros((0, 1)))).continuous) == 0


def test_version_2_joins_vectors_counts_images_and_samples_each_branch(tmp_path):
    nodes = [helper.make_node("Log", ["vector_observation"], ["discrete_actions"])]
    inputs = {
        "vector_observation": (5,),
        "visual_observation_0": (1, 2, 2),
        "obs_3": (4, 2),
        "action_masks": (5,),
    }
    path, rows = write(tmp_path / "old.onnx", inputs, nodes, 2, discrete_action_output_shape=[5]), 4000
    decisions = deciding(
        np.tile([0.2, 0.8], (rows, 1)),
        np.zeros((rows, 1, 2, 2)),
        np.tile([0.6, 0.3, 0.1], (rows, 1)),
        np.zeros((rows, 4, 2)),
        masks=[np.zeros((rows, 2)), np.tile([True, False, False], (rows, 1))],
    )
    np.testing.assert_allclose(ul.OnnxPolicy(path)(decisions).discrete.mean(0), [0.8, 1.25], atol=0.03)
    assert (ul.OnnxPolicy(path, deterministic=True)(decisions).discrete == 1).all()


def test_the_oldest_files_have_one_output_and_take_their_noise_as_an_input(tmp_path):
    nodes = [helper.make_node("Add", ["vector_observation", "epsilon"], ["action"])]
    inputs = {"vector_observation": (1,), "epsilon": (1,)}
    path = write(tmp_path / "old.onnx", inputs, nodes, 2, is_continuous_control=[1], action_output_shape=[1])
    decisions = deciding(np.ones((1000, 1)))
    assert ul.OnnxPolicy(path)(decisions).continuous.std() == pytest.approx(1, abs=0.1)
    assert (ul.OnnxPolicy(path, deterministic=True)(decisions).continuous == 1).all()


def test_unitys_recurrent_model_obeys_masks(samples):
    rng = np.random.default_rng(0)
    allowed = rng.integers(5, size=50)
    decisions = deciding(rng.random((50, 105)), rng.random((50, 3)), masks=[np.eye(5)[allowed] == 0])
    policy = ul.OnnxPolicy(samples / "models/Hallway.onnx")
    assert policy(decisions).discrete[:, 0].tolist() == allowed.tolist()
    assert "obs_0 (105), obs_1 (3); actions: discrete branches (5)" in repr(policy)
    assert "memory: 128" in repr(policy)


def test_equal_seeds_give_equal_samples(samples):
    policy, env = ul.OnnxPolicy(samples / "models/3DBallHard.onnx"), ul.open("3DBallHard")
    spec, decisions = env.behaviors["3DBallHard"], env.reset().decisions
    players = [policy.as_policy(spec, deterministic=False, seed=seed) for seed in (1, 1, 2)]
    first, again, other = (np.array([act(decisions).continuous for _ in range(2)]) for act in players)
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert not np.array_equal(first[0], first[1])


def test_deterministic_needs_an_output_for_it_unless_nothing_is_sampled(samples):
    path = samples / "models/3DBallHard.onnx"
    with pytest.raises(ul.UnityLabError, match="can only sample"):
        ul.OnnxPolicy(path, deterministic=True)
    with pytest.raises(ul.UnityLabError, match="can only sample"):
        ul.rollout(ul.open("3DBallHard"), ul.OnnxPolicy(path), deterministic=True)
    assert "likeliest" in repr(ul.OnnxPolicy(samples / "models/GridWorldColab.onnx", deterministic=True))


def test_a_spec_that_does_not_fit_shows_both(tmp_path):
    policy = ul.OnnxPolicy(echo(tmp_path / "echo.onnx"))
    with pytest.raises(ul.UnityLabError, match=r"echo.onnx: .*8 continuous\n.*environment: .*2 continuous"):
        ul.rollout(ul.open("3DBall"), policy)
    with pytest.raises(ul.UnityLabError, match=r"obs_0 \(8\).*\n.*\(3\)"):
        policy(deciding(np.zeros((2, 3))))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.onnx", None, "No such file"),
        ("model.onnx", lambda data: b"", "empty"),
        ("model.onnx", lambda data: data[: len(data) // 2], "damaged"),
        ("model.onnx", lambda data: b"version https://git-lfs.github.com/spec/v1\n", "not an ONNX file"),
        ("model.onnx", lambda data: data.replace(b"Identity", b"Identify"), "cannot be run"),
        (
            "model.onnx",
            lambda data: data.replace(b"version_number", b"version_rumour"),
            "lacks version_number",
        ),
        (
            "model.onnx",
            lambda data: data.replace(b"continuous_actions", b"continuous_answers"),
            "no output for",
        ),
        ("model.nn", lambda data: data, "Barracuda"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name, change, message):
    if change:
        (tmp_path / name).write_bytes(change(echo(tmp_path / "good.onnx").read_bytes()))
    with pytest.raises(ul.UnityLabError, match=f"{name}.*{message}"):
        ul.OnnxPolicy(tmp_path / name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"version": 4}, "version 4"),
        ({"version": 2, "memory_size": 8}, "2 with memory"),
        ({"memory_size": 8}, "has memory"),
    ],
)
def test_what_unity_refuses_is_refused(tmp_path, options, message):
    with pytest.raises(ul.UnityLabError, match=message):
        ul.OnnxPolicy(echo(tmp_path / "model.onnx", **options))


@pytest.mark.parametrize("inside_a_node", [False, True])
def test_weights_in_other_files_are_refused(tmp_path, monkeypatch, inside_a_node):
    monkeypatch.chdir(tmp_path)
    model = onnx.load(echo(tmp_path / "model.onnx"))
    tensor = model.graph.initializer[0]
    if inside_a_node:
        model.graph.node.append(helper.make_node("Constant", [], ["spare"], value=tensor))
        tensor = model.graph.node[-1].attribute[0].t
    onnx.external_data_helper.set_external_data(tensor, "weights.bin")
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(ul.UnityLabError, match="other files"):
        ul.OnnxPolicy("model.onnx")


def test_it_needs_no_torch(tmp_path):
    code = "import sys, unitylab as ul; ul.OnnxPolicy(sys.argv[1]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, echo(tmp_path / "echo.onnx")], check=True)
