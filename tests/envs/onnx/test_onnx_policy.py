import shutil
import subprocess
import sys
from pathlib import Path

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
        (
            "model.onnx",
            lambda data: b"version https://git-lfs.github.com/spec/v1\n",
            "not an ONNX file.*git lfs pull",
        ),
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


@pytest.fixture
def split(tmp_path, monkeypatch):
    """A model with its weights in a second file, in a folder that is not the working directory."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(Path(__file__).parent / "users", tmp_path / "run") / "split-weights.onnx"


def point_to(path, **entries):
    model = onnx.load(path, load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        entry.value = entries.get(entry.key, entry.value)
    path.write_bytes(model.SerializeToString())


@pytest.mark.parametrize("left_with_the_checkpoints", [False, True])
def test_weights_in_a_second_file(split, left_with_the_checkpoints):
    if left_with_the_checkpoints:
        split.with_suffix("").mkdir()
        shutil.move(f"{split}.data", split.with_suffix(""))
    policy = ul.OnnxPolicy("run/split-weights.onnx")
    assert policy(deciding([[0] * 8, [1] * 8])).continuous.tolist() == [[0.125, -0.25], [0.875, -0.625]]


def test_weights_of_a_node_in_a_second_file(tmp_path):
    weights = numpy_helper.from_array(np.float32([3]))
    nodes = [
        helper.make_node("Constant", [], ["three"], value=weights),
        helper.make_node("Mul", ["obs_0", "three"], ["continuous_actions"]),
    ]
    model = onnx.load(write(tmp_path / "a.onnx", {"obs_0": (1,)}, nodes, continuous_action_output_shape=[1]))
    onnx.external_data_helper.set_external_data(model.graph.node[0].attribute[0].t, "weights.bin")
    onnx.save(model, tmp_path / "a.onnx")
    assert ul.OnnxPolicy(tmp_path / "a.onnx")(deciding([[2]])).continuous.item() == 6


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_weights_outside_the_models_folder_are_refused(split, tmp_path, way):
    outside = Path(shutil.copy(f"{split}.data", tmp_path / "outside.data"))
    if way == "link":
        (split.parent / "link").symlink_to(outside)
    point_to(split, location={"relative": "../outside.data", "absolute": str(outside), "link": "link"}[way])
    with pytest.raises(ul.UnityLabError, match="outside its own folder"):
        ul.OnnxPolicy(split)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "gone.data"}, "'gone.data', which is missing"),
        ({"length": str(2**40)}, "onnx.data has 72 bytes.*cut short"),
        ({"offset": "-1"}, "belongs to another model"),
        ({"offset": "first"}, "damaged"),
    ],
)
def test_weights_that_cannot_be_had_are_named(split, entries, message):
    point_to(split, **entries)
    with pytest.raises(ul.UnityLabError, match=message):
        ul.OnnxPolicy(split)


def test_version_2_remembers_although_its_memory_has_the_batch_on_another_axis(tmp_path):
    nodes = [
        helper.make_node("Unsqueeze", ["vector_observation"], ["seen"], axes=[0]),
        helper.make_node("Add", ["seen", "recurrent_in"], ["recurrent_out"]),
        helper.make_node("Squeeze", ["recurrent_out"], ["continuous_actions"], axes=[0]),
    ]
    inputs = {"vector_observation": (1,), "recurrent_in": (1, 1)}
    policy = ul.OnnxPolicy(
        write(tmp_path / "a.onnx", inputs, nodes, 2, 1, continuous_action_output_shape=[1])
    )
    policy(deciding([[1], [2], [3]]))
    later = deciding([[10], [10], [10]])
    later.first = np.array([False, True, False])
    assert policy(later).continuous[:, 0].tolist() == [11, 10, 13]
    with pytest.raises(ul.UnityLabError, match="has memory.*Pass steps.decisions"):
        policy(np.ones(1))


def test_a_file_exported_for_one_agent_plays_many(tmp_path):
    model = onnx.load(echo(tmp_path / "a.onnx"))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    onnx.save(model, tmp_path / "a.onnx")
    rows = np.arange(24).reshape(3, 8)
    assert ul.OnnxPolicy(tmp_path / "a.onnx")(deciding(rows)).continuous.tolist() == rows.tolist()


def test_the_tensorflow_trainers_names_constants_and_images(tmp_path):
    nodes = [
        helper.make_node("ReduceMean", ["visual_observation_0:0"], ["action:0"], axes=[1, 2], keepdims=0)
    ]
    inputs = {"visual_observation_0:0": (4, 5, 3)}
    model = onnx.load(
        write(tmp_path / "a.onnx", inputs, nodes, 2, is_continuous_control=[1], action_output_shape=[3])
    )
    del model.graph.output[:-1]
    onnx.save(model, tmp_path / "a.onnx")
    images = np.random.default_rng(0).random((2, 3, 4, 5))
    actions = ul.OnnxPolicy(tmp_path / "a.onnx")(deciding(images)).continuous
    np.testing.assert_allclose(actions, images.mean(axis=(2, 3)), atol=1e-6)


def test_version_2_with_all_options_only_in_its_older_output(tmp_path):
    nodes = [
        helper.make_node(
            "Slice", ["vector_observation"], ["discrete_actions"], axes=[1], starts=[2], ends=[5]
        ),
        helper.make_node("Identity", ["vector_observation"], ["action"]),
    ]
    path = write(
        tmp_path / "a.onnx", {"vector_observation": (5,)}, nodes, 2, discrete_action_output_shape=[5]
    )
    decisions = deciding([[0, 1, 0, 0, 1]], masks=[np.zeros((1, 2)), np.zeros((1, 3))])
    assert ul.OnnxPolicy(path, deterministic=True)(decisions).discrete.tolist() == [[1, 2]]


def test_plain_arrays(tmp_path):
    policy, row = ul.OnnxPolicy(echo(tmp_path / "echo.onnx")), list(range(8))
    assert policy(np.array(row)).continuous.tolist() == policy(row).continuous.tolist() == [row]
    assert policy(np.array([row, row])).continuous.tolist() == [row, row]
    with pytest.raises(ul.UnityLabError, match=r"obs_0 \(8\), takes .*not \(2, 7\)"):
        policy(np.zeros((2, 7)))


def test_arrays_go_to_the_inputs_by_number_and_skip_an_empty_sensor(tmp_path):
    names = [f"obs_{index}" for index in range(12) if index != 1]
    nodes = [helper.make_node("Concat", names, ["continuous_actions"], axis=1)]
    inputs = dict.fromkeys(sorted(names), (1,))
    policy = ul.OnnxPolicy(write(tmp_path / "a.onnx", inputs, nodes, continuous_action_output_shape=[11]))
    assert policy([[value] for value in range(11)]).continuous.tolist() == [list(range(11))]


def test_plain_arrays_for_version_2(samples):
    policy = ul.OnnxPolicy(samples / "models/DungeonEscape.onnx", deterministic=True)
    joined = np.random.default_rng(0).random((40, 371))
    expected = policy(deciding(joined)).discrete.tolist()
    assert (
        policy(joined).discrete.tolist() == policy(np.split(joined, [370], 1)).discrete.tolist() == expected
    )
    with pytest.raises(ul.UnityLabError, match="how its 9 options are split"):
        ul.OnnxPolicy(samples / "models/SoccerTwos.onnx")(np.zeros(336))


def test_a_file_that_does_not_fit_marks_the_sensor(tmp_path, samples):
    sensor = ul.ObservationSpec((24,), name="StackingSensor_size3_VectorSensor_size8")
    spec = ul.BehaviorSpec([sensor], ul.ActionSpec(8))
    with pytest.raises(
        ul.UnityLabError, match="Sensor 0 differs.*\n.*1 frame in echo.onnx, and 3 in the env"
    ):
        ul.OnnxPolicy(echo(tmp_path / "echo.onnx")).as_policy(spec, deterministic=False, seed=0)
    with pytest.raises(ul.UnityLabError, match=r"Sensor 0 differs: vector_observation \(45\)"):
        ul.rollout(ul.open("3DBall"), ul.OnnxPolicy(samples / "models/3DBallHard.onnx"))


def test_it_needs_no_torch(tmp_path):
    code = "import sys, unitylab as ul; ul.OnnxPolicy(sys.argv[1]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, echo(tmp_path / "echo.onnx")], check=True)
