"""Recordings made in Unity, against figures from an independent parse."""

import numpy as np
import pytest

from tests.wire.helpers import contents
from unitylab.data.errors import UnityLabWarning
from unitylab.data.specs import ActionSpec
from unitylab.wire.demo import load_demo, save_demo

pytestmark = pytest.mark.filterwarnings("error")

# transitions, ended episodes, sensor shapes, actions, sum of rewards
FACTS = {
    "Expert3DBall": (548, 0, [(8,)], ActionSpec(2), 54.8),
    "Expert3DBallHard": (275, 0, [(45,)], ActionSpec(2), 27.5),
    "ExpertBasic": (72, 10, [(20,)], ActionSpec(0, (3,)), 9.28),
    "ExpertGridWorld": (53 - 13 - 1, 13, [(3, 64, 84)], ActionSpec(0, (5,)), 12.74),
    "ExpertHallway": (4394, 90, [(105,), (3,)], ActionSpec(0, (5,)), 79.128),
    "ExpertPushBlock": (2557, 95, [(105,), (105,)], ActionSpec(0, (7,)), 472.443),
    "test": (2144 - 21 - 1, 21, [(8,)], ActionSpec(2), None),
    "testdcvis": (37, 0, [(3, 84, 84), (0,)], ActionSpec(0, (3, 3, 3, 2)), 0),
}


@pytest.mark.parametrize("name", FACTS)
def test_every_sample_gives_its_true_transitions(samples, name):
    transitions, ended, shapes, actions, reward = FACTS[name]
    demos = load_demo(samples / "demos" / f"{name}.demo")
    assert demos.lengths.sum() == transitions
    # Only test.demo ever reaches its step limit, and there every episode does.
    outcome = "interrupted" if name == "test" else "finished"
    assert [episode.outcome for episode in demos if episode.outcome != "unfinished"] == [outcome] * ended
    assert [sensor.shape for sensor in demos.spec.observation_specs] == shapes
    assert demos.spec.action_spec == actions
    if reward is not None:
        assert demos.returns.sum() == pytest.approx(reward, abs=1e-3)


@pytest.mark.parametrize("name", FACTS)
def test_every_sample_survives_saving(samples, name, tmp_path):
    demos = load_demo(samples / "demos" / f"{name}.demo")
    save_demo(demos, tmp_path / "again.demo")
    again = load_demo(tmp_path / "again.demo")
    assert (again.spec, again.name) == (demos.spec, demos.name)
    assert list(map(contents, again)) == list(map(contents, demos))


def tilt_correlation(demos):
    """How well the first action explains the platform's next change of tilt."""
    change = np.concatenate([np.diff(episode.obs[0][:, 0]) for episode in demos])
    action = np.concatenate([episode.actions.continuous[:, 0] for episode in demos])
    return np.corrcoef(change, action)[0, 1]


@pytest.mark.parametrize("name", ["Expert3DBall", "test"])
def test_each_action_is_the_one_taken_from_its_observation(samples, name):
    assert tilt_correlation(load_demo(samples / "demos" / f"{name}.demo")) > 0.99


def test_the_oldest_pairing_is_recognised_without_the_last_record(samples, tmp_path):
    (tmp_path / "cut.demo").write_bytes((samples / "demos" / "Expert3DBall.demo").read_bytes()[:20_000])
    with pytest.warns(UnityLabWarning, match="truncated"):
        assert tilt_correlation(load_demo(tmp_path / "cut.demo")) > 0.99


def test_an_old_done_record_opens_the_next_episode(samples):
    for episode in load_demo(samples / "demos" / "ExpertBasic.demo")[:10]:
        assert episode.obs[0].argmax(axis=1).tolist() == [10, 11, 12, 13, 14, 15, 16, 16]
        assert episode.total_reward == pytest.approx(0.93)


def test_hallway_actions_come_from_the_next_record(samples):
    first = load_demo(samples / "demos" / "ExpertHallway.demo")[0]
    assert first.actions.discrete[:4, 0].tolist() == [2, 4, 4, 1]  # record 0 holds a 0, which led to nothing


def test_grid_world_masks_only_left_and_right(samples):
    demos = load_demo(samples / "demos" / "ExpertGridWorld.demo")
    ever_masked = np.concatenate([episode.action_mask[0] for episode in demos]).any(axis=0)
    assert ever_masked.sum() == 2


def test_png_images_are_held_as_bytes(samples):
    [episode] = load_demo(samples / "demos" / "testdcvis.demo")
    assert episode.raw_obs[0].dtype == np.uint8
    assert 0 < episode.obs[0].max() <= 1
