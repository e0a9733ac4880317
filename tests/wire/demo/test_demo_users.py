"""Recordings as users have them: old layouts, and odd branches, sensors and records."""

import io
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unitylab as ul
from tests.wire.helpers import floats, png_of, record, recording
from unitylab.wire import messages, observations
from unitylab.wire.demo.actuators import resized_for
from unitylab.wire.demo.file import write_demo
from unitylab.wire.messages import varint

pytestmark = pytest.mark.filterwarnings("error::unitylab.UnityLabWarning")
USERS = Path(__file__).parent / "users"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("demos") / "lesson.demo"


def load(path, data=None):
    """The episodes, and all warnings as one text."""
    if data is not None:
        path.write_bytes(data)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return ul.load_demo(path), "\n".join(str(warning.message) for warning in caught)


def story(episode):
    parts = episode.obs[0], episode.actions.continuous, episode.actions.discrete, episode.rewards
    return *(part.ravel().tolist() for part in parts), episode.outcome


def branches(*sizes):
    return {"action_spec": {"num_discrete_actions": len(sizes), "discrete_branch_sizes": sizes}}


def choosing(sizes, choices, mask=()):
    actions = [{"discrete_actions": chosen} for chosen in [choices[0], *choices]]
    return recording([record(0, action, action_mask=bytes(mask)) for action in actions], branches(*sizes))


def game(actions, sensor=ul.ObservationSpec((2,))):  # noqa: B008
    class Runner(ul.Scene):
        spec = ul.BehaviorSpec([sensor], actions)
        max_steps = 3

        def reset(self, agents):
            pass

        def observe(self):
            return [np.zeros((self.agents, *sensor.shape))]

        def step(self, actions):
            return {"time": np.ones(self.agents)}, np.zeros(self.agents, bool)

    return ul.open(Runner, agents=4)


WALK, SECOND, PAID = [0, 0, 1, 0, 2, 0, 3, 0], [0, 1, 1, 1, 2, 1], [0.25, 0.25, 1]
SAMPLES = {
    "button-in-branch-of-one": (
        ul.ActionSpec(1, (2,)),
        (WALK, [0.5, -0.5, 1], [0, 1, 1], PAID, "finished"),
        (SECOND, [0.25, -1], [1, 0], [0.5, 0.5], "unfinished"),
    ),
    "branch-of-size-zero": (ul.ActionSpec(2), (WALK, [0.5, -0.5, 1, 0, -1, 0.25], [], PAID, "finished")),
    "bare-records": (
        ul.ActionSpec(1),
        ([0, 0, 1, 0, 2, 0, 2, 0], [0.5, -0.5, 1], [], PAID, "finished"),
        (SECOND, [0.25, -1], [], [0.5, 0.5], "unfinished"),
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_loads_and_is_cloned(name):
    demos, said = load(USERS / f"{name}.demo")
    assert (demos.spec.action_spec, *map(story, demos)) == SAMPLES[name]
    assert ("branch 0 with size 1" in said) if "button" in name else not said
    model = ul.BC(demos, held_out=0, learning_rate=3e-3, network=ul.Network(16))
    model.train(600)
    if "button" in name:
        decisions = ul.DecisionSteps([demos[0].obs[0][:-1]], [0] * 3, range(3))
        policy = model.as_policy(demos.spec, deterministic=True, seed=0)
        assert policy(decisions).discrete.ravel().tolist() == [0, 1, 1]
    assert np.isfinite(model.history["loss/cloning"]).all()


@pytest.mark.parametrize(
    ("name", "actions"),
    [
        ("branch-of-size-zero", ul.ActionSpec(2)),
        ("branch-of-size-zero", ul.ActionSpec(2, (1,))),
        ("button-in-branch-of-one", ul.ActionSpec(1, (2,))),
        ("button-in-branch-of-one", ul.ActionSpec(1, (3,))),
        ("bare-records", ul.ActionSpec(1)),
    ],
)
def test_a_sample_teaches_its_game(name, actions):
    demos, env = load(USERS / f"{name}.demo")[0], game(actions)
    model = ul.PPO(env, rewards=[ul.GAIL(demos)], cloning=ul.Cloning(demos), buffer_size=16, batch_size=8)
    model.train(32)
    assert np.isfinite(model.history["loss/cloning"]).all()
    assert ul.BC(demos, env, held_out=0).spec.action_spec == actions


def test_a_game_whose_button_no_policy_can_press_is_told_its_size():
    demos, env = load(USERS / "button-in-branch-of-one.demo")[0], game(ul.ActionSpec(1, (1,)))
    for make in [
        lambda: ul.BC(demos, env),
        lambda: ul.PPO(env, rewards=[ul.GAIL(demos)]).train(8),
        lambda: ul.PPO(env, cloning=ul.Cloning(demos)).train(8),
    ]:
        with pytest.raises(ul.UnityLabError, match="Set that branch's size to 2 in Behavior Parameters"):
            make()


def test_masks_stay_with_their_branches(file):
    demos, _ = load(file, choosing([1, 0, 3, 0], [[1, 0, 2, 0], [0, 0, 0, 2]], mask=[0, 0, 1, 0]))
    assert demos[0].actions.discrete.tolist() == [[1, 2, 0], [0, 0, 2]]
    assert [mask[0].tolist() for mask in demos[0].action_mask] == [[0, 0], [0, 1, 0], [0, 0, 0]]
    (episode,) = resized_for(demos, ul.ActionSpec(0, (3, 1, 3, 3)))
    assert episode.actions.discrete.tolist() == [[1, 0, 2, 0], [0, 0, 0, 2]]
    assert [mask[0].tolist() for mask in episode.action_mask] == [[0, 0, 0], [0], [0, 1, 0], [0, 0, 0]]


def test_an_empty_branch_beside_an_actuators(file):
    demos, said = load(file, choosing([0], [[2, 0], [0, 0]], mask=[0, 1, 0, 0]))
    assert demos.spec.action_spec == ul.ActionSpec(0, (4,)) and "actuator" in said
    assert demos[0].actions.discrete.tolist() == [[2], [0]]


def test_a_heuristic_that_returned_too_few_actions(file):
    records = [record(row, {"vector_actions_deprecated": floats(row)}) for row in range(3)]
    demos, said = load(file, recording(records, {"vector_action_size_deprecated": [3, 2]}))
    assert demos[0].actions.discrete.tolist() == [[1], [2]] and "too short an array" in said


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


@pytest.mark.parametrize("release", ["0.10", "0.11"])
@pytest.mark.parametrize("vector", [True, False])
def test_bare_records_with_cameras_a_stack_branches_and_masks(file, release, vector):
    pictures = np.random.default_rng(0).integers(256, size=(4, 2, 4, 5, 3), dtype=np.uint8)
    brain = field(1, 2) * vector + field(2, 3) + field(3, bytes([3, 2])) + field(7, b"OldLearning")
    if release == "0.10":
        brain += b"".join(field(4, field(1, 5) + field(2, 4) + field(3, grey)) for grey in (0, 1))
    records = []
    for row in range(4):
        body = field(1, floats(*range(row, row + 6))) * vector + field(4, floats(row % 3, row % 2))
        body += field(3, b"text") + field(8, row == 2) + field(9, row == 2) + field(10, 1234)
        body += field(11, bytes([row == 0, 0, 0, 0, 0]))
        for picture, channels in zip(map(png_of, pictures[row]), (3, 1), strict=True):
            camera = field(1, bytes([4, 5, channels])) + field(2, 1) + field(3, picture)
            body += field(2, picture) if release == "0.10" else field(13, camera)
        records.append(messages.AgentInfo.FromString(body))
    written = io.BytesIO()
    header = messages.DemonstrationMeta(api_version=1, number_steps=4)
    write_demo(written, header, messages.BrainParameters.FromString(brain), records)

    demos, said = load(file, written.getvalue())
    first, second = demos
    assert (said, demos.name, first.outcome, second.outcome) == (
        "",
        "OldLearning",
        "interrupted",
        "unfinished",
    )
    sensors = [(sensor.shape, sensor.stack) for sensor in demos.spec.observation_specs]
    assert sensors == [((3, 4, 5), 1), ((1, 4, 5), 1), *[((6,), 3)] * vector]
    assert (first.actions.discrete.tolist(), second.actions.discrete.tolist()) == ([[1, 1], [2, 0]], [[0, 1]])
    assert first.action_mask[0][:, 0].tolist() == [True, False, False]
    assert np.array_equal(first.raw_obs[0], pictures[[0, 1, 1], 0].transpose(0, 3, 1, 2))
    np.testing.assert_allclose(second.obs[1][:, 0], pictures[2:, 1].mean(axis=-1) / 255, atol=1e-6)
    if vector:
        assert second.obs[2][:, 0].tolist() == [2, 3]


def step(row, fault=None):
    """A record whose observation, action and reward all tell its number."""
    action = {"continuous_actions": floats(row), "discrete_actions": [1]}
    action |= {
        "NaN action": {"continuous_actions": floats(np.nan)},
        "negative option": {"discrete_actions": [-1]},
        "blank action": {"continuous_actions": b"", "discrete_actions": []},
    }.get(fault, {})
    made = record(
        np.inf if fault == "sensor" else row, action, reward=np.nan if fault == "reward" else row, id=7
    )
    seen = made.agent_info.observations
    if fault == "length":
        seen[0].float_data.data = floats(1, 2)
    elif fault == "sensors":
        seen.append(seen[0])
    return made


IN_OBSERVATION = ["sensor", "length", "sensors"]
IN_OUTCOME = ["NaN action", "negative option", "blank action", "reward"]
HYBRID = {
    "action_spec": {"num_continuous_actions": 1, "num_discrete_actions": 1, "discrete_branch_sizes": [2]}
}


def steps_in(demos):
    """The number of each transition's outcome, having checked that its parts belong together."""
    for episode in demos:
        seen = episode.obs[0][:, 0].tolist()
        assert seen[1:] == episode.actions.continuous[:, 0].tolist() == episode.rewards.tolist()
        assert (np.diff(seen) == 1).all()
    return [reward for episode in demos for reward in episode.rewards.tolist()]


@given(st.dictionaries(st.integers(0, 11), st.sampled_from(IN_OBSERVATION + IN_OUTCOME), max_size=4))
def test_an_odd_record_costs_only_the_steps_that_need_it(file, faults):
    demos, said = load(file, recording([step(row, faults.get(row)) for row in range(12)], HYBRID))
    kept = [row for row in range(1, 12) if row not in faults and faults.get(row - 1) not in IN_OBSERVATION]
    assert steps_in(demos) == kept
    assert f"without {11 - len(kept)} of its 11 steps" in said if len(kept) < 11 else not said


@pytest.mark.parametrize(
    ("broken", "kept", "warning"),
    [
        ([0], [2, 3, 4, 5], "record 0: it is corrupt"),
        ([2], [1, 4, 5], "record 2: it is corrupt"),
        ([5], [1, 2, 3, 4], "record 5: it is corrupt"),
        ([3, 4], [1, 2], "corrupt from record 3 on"),
    ],
)
def test_a_corrupt_record(file, broken, kept, warning):
    data = recording([step(row) for row in range(6)], HYBRID)
    for row in broken:
        body = step(row).SerializeToString()
        data = data.replace(body, b"\xff" * len(body))
    demos, said = load(file, data)
    assert steps_in(demos) == kept and warning in said


def test_a_fraction_in_an_old_discrete_action_is_not_rounded(file):
    records = [record(0, {"vector_actions_deprecated": floats(value)}) for value in (0, 1, 0.4, 2)]
    demos, said = load(file, recording(records, {"vector_action_size_deprecated": [3]}))
    assert [episode.actions.discrete.item() for episode in demos] == [1, 2] and "action is 0.4" in said


def with_sensor(sensors):
    records = [step(row) for row in range(len(sensors))]
    for made, sensor in zip(records, sensors, strict=True):
        made.agent_info.observations.add(name="odd", **sensor)
    return recording(records, HYBRID)


CAMERA = {"shape": (2, 2, 3), "compression_type": 1, "compressed_data": png_of(np.zeros((2, 2, 3)))}
NO_PNG = CAMERA | {"compressed_data": b"not a picture"}


@pytest.mark.parametrize("sensor", [NO_PNG, {"shape": (1,), "float_data": {"data": floats(np.nan)}}])
def test_a_broken_sensor_costs_only_itself(file, sensor):
    demos, said = load(file, with_sensor([sensor] * 3))
    assert steps_in(demos) == [1, 2] and len(demos.spec.observation_specs) == 1
    assert "without its sensor odd" in said


def test_a_broken_first_picture_costs_one_step(file):
    demos, said = load(file, with_sensor([NO_PNG, CAMERA, CAMERA]))
    assert steps_in(demos) == [2] and demos[0].obs[1].shape == (2, 3, 2, 2) and "not a PNG" in said


def test_a_buffer_sensor_without_a_size(file):
    demos, said = load(file, with_sensor([{"shape": (0, 0)}] * 3))
    assert [sensor.shape for sensor in demos[0].obs] == [(3, 1), (3, 0)] and not said


def test_too_many_pictures_are_refused_rather_than_left_out(file, monkeypatch):
    monkeypatch.setattr(observations, "MAX_BATCH_BYTES", 30)
    with pytest.raises(ul.UnityLabError, match="in sensor odd, .*the limit"):
        load(file, with_sensor([CAMERA] * 3))


def test_a_folder_in_which_only_one_sitting_pressed_the_button(tmp_path):
    for name, option in [("a", 0), ("b", 1), ("c", 0)]:
        (tmp_path / f"{name}.demo").write_bytes(choosing([1], [[option]]))
    demos, said = load(tmp_path)
    assert [episode.actions.discrete.item() for episode in demos] == [0, 1, 0] and "Skipped" not in said
    assert demos.spec.action_spec == ul.ActionSpec(0, (2,))


def test_the_odd_file_in_a_folder_is_named_and_costs_only_itself(tmp_path):
    for name, size in [("a", 4), ("b", 3), ("c", 3)]:
        (tmp_path / f"{name}.demo").write_bytes(choosing([size], [[2]]))
    demos, said = load(tmp_path)
    assert len(demos) == 2 and "a.demo is unlike the other recordings" in said and "Branch 0 differs" in said


def test_a_recording_from_before_the_game_stacked_its_vectors():
    demos = ul.load_demo(USERS / "branch-of-size-zero.demo")
    env = game(ul.ActionSpec(2), ul.ObservationSpec((6,), name="StackingSensor_size3_VectorSensor_size2"))
    with pytest.raises(
        ul.UnityLabError, match="Sensor 0 differs.*\n.*set Stacked Vectors in .* to 1 in Unity"
    ):
        ul.PPO(env, rewards=[ul.GAIL(demos)]).train(8)
