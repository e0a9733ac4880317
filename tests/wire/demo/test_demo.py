import os
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.wire.helpers import HYBRID, any_episodes, contents, floats, made_up, record, recording
from unitylab.data.episodes import Episodes
from unitylab.data.errors import FileFormatError, SpecMismatchError, UnityLabWarning, UsageError
from unitylab.data.specs import ActionSpec
from unitylab.wire import demo
from unitylab.wire.demo import load_demo, save_demo
from unitylab.wire.demo.file import parse_demo

pytestmark = pytest.mark.filterwarnings("error")
THREE = [made_up(HYBRID, 3, end, seed) for seed, end in enumerate(["unfinished", "finished", "unfinished"])]
ONE_BRANCH = {"action_spec": {"num_discrete_actions": 1, "discrete_branch_sizes": [3]}}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("demos") / "lesson.demo"


@pytest.fixture(scope="module")
def saved(file):
    save_demo(THREE, file)
    return file.read_bytes()


def load(file, data):
    file.write_bytes(data)
    return load_demo(file)


def push(value):
    return {"continuous_actions": floats(value)}


def walk(steps):
    return [record(step, push(step), reward=step) for step in range(steps + 1)]


def story(episode):
    return episode.obs[0][:, 0].tolist(), episode.actions.continuous[:, 0].tolist(), episode.rewards.tolist()


@given(any_episodes())
def test_a_round_trip_keeps_everything(file, episodes):
    save_demo(episodes, file)
    loaded = load_demo(file)
    assert (loaded.spec, loaded.name) == (episodes.spec, episodes.name)
    assert list(map(contents, loaded)) == list(map(contents, episodes))
    assert [episode.agent_id for episode in loaded] == [episode.agent_id for episode in episodes]


def test_other_readers_see_where_an_unfinished_episode_stops(saved):
    infos = [pair.agent_info for pair in parse_demo(saved).records]
    assert [row for row, info in enumerate(infos) if info.done] == [3, 7]
    assert [row for row, info in enumerate(infos) if info.max_step_reached] == [3]


def test_todays_recorder(file):
    records = [
        record(0, push(9), reward=9),  # what led to a first observation belongs to no transition
        record(1, push(-53), reward=1),
        record(2, push(28), reward=2, done=True, max_step_reached=True),
        record(3, push(0), done=True),  # an episode that ended before any decision
        record(4, push(0)),
        record(5, push(0.5), reward=3),
    ]
    first, second = load(file, recording(records))
    assert (story(first), first.outcome) == (([0, 1, 2], [-53, 28], [1, 2]), "interrupted")
    assert (story(second), second.outcome) == (([4, 5], [0.5], [3]), "unfinished")


@pytest.mark.parametrize(("last", "actions"), [(None, [0, 1, 2]), ([3], [1, 2, 3])], ids=["A", "B"])
def test_old_recorders(file, last, actions):
    lists = [[0], [1], [2], last or []]
    records = [
        record(row, {"vector_actions_deprecated": floats(*values)}, id=-5, reward=row, done=row == 2)
        for row, values in enumerate(lists)
    ]
    brain = {"vector_action_size_deprecated": [1], "vector_action_space_type_deprecated": 1}
    first, second = load(file, recording(records, brain))
    assert story(first) == ([0, 1, 1], actions[:2], [1, 2])
    assert story(second) == ([2, 3], actions[2:], [3])


def test_records_of_different_agents_are_not_joined(file):
    records = [record(row, push(row), id=row // 2) for row in range(4)]
    assert [story(episode)[0] for episode in load(file, recording(records))] == [[0, 1], [2, 3]]


def test_actions_of_actuator_components_widen_the_spec(file):
    action = {**push(0.5), "discrete_actions": [1, 2]}
    records = [record(row, action, action_mask=bytes(3 + 4)) for row in range(3)]
    with pytest.warns(UnityLabWarning, match="actuator"):
        assert load(file, recording(records, ONE_BRANCH)).spec.action_spec == ActionSpec(1, (4, 3))


@pytest.mark.parametrize(
    ("options", "steps", "warning"),
    [
        ({"count": 0, "trailer": False}, 20, "never closed"),
        ({"count": 2**31 - 1}, 20, "truncated"),
        ({"count": 3}, 2, "unexplained bytes"),
    ],
)
def test_a_header_with_the_wrong_count(file, options, steps, warning):
    with pytest.warns(UnityLabWarning, match=f"lesson.demo .*{warning}"):
        assert load(file, recording(walk(20), **options)).lengths.tolist() == [steps]


@pytest.mark.slow
def test_a_cut_at_any_byte_gives_the_whole_records_before_it(file, saved):
    counts = []
    for size in range(len(saved)):
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                loaded = load(file, saved[:size])
        except FileFormatError as error:
            assert "lesson.demo" in str(error) and not counts
            continue
        assert ["truncated" in str(warning.message) for warning in caught] == [True]
        for episode, original in zip(loaded, THREE, strict=False):
            assert contents(episode) == contents(original[: len(episode)])
        counts.append(loaded.lengths.sum())
    assert counts == sorted(counts) and set(counts) == set(range(1, 9))


@settings(max_examples=400)
@given(st.data())
def test_corruption_gives_usable_episodes_or_an_error_naming_the_file(file, saved, data):
    damaged = bytearray(saved)
    places = st.integers(0, 150) | st.integers(0, len(saved) - 1)
    for place in data.draw(st.lists(places, min_size=1, max_size=3)):
        damaged[place] = data.draw(st.integers(0, 255))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UnityLabWarning)
            loaded = load(file, damaged)
    except FileFormatError as error:
        assert "lesson.demo" in str(error)
        return
    for episode in loaded:
        assert all(np.isfinite(array).all() for array in [*episode.obs, episode.actions.continuous])
        assert (episode.actions.discrete < loaded.spec.action_spec.discrete_branches).all()


BAD_FILES = {
    "it is empty": b"",
    "nothing was recorded": recording([]),
    "does not start as": b"version 1 of some text file\n" * 9,
    "record 0 has no observation": bytes(100_000),
    "no action together with its outcome": recording(walk(0)),
    "record 1: sensor 0 is NaN": recording([*walk(0), record(np.nan, push(0))]),
    "record 1: the action is NaN": recording([*walk(0), record(0, push(np.inf))]),
    "record 1: a discrete action is -1": recording([record(0, {"discrete_actions": [-1]})] * 2, ONE_BRANCH),
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
    "impossible shape": recording([record(0, push(0), shape=(-1,))] * 2),
    "1 values where 8,000,000,000,000": recording([record(0, push(0), shape=(20_000,) * 3)] * 2),
    "none of the actions": recording([record(0)] * 2, {"action_spec": {"num_continuous_actions": 2**31 - 1}}),
    "the limit is 65,536": recording(walk(2), {"vector_action_size_deprecated": [2**31 - 1]}),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_by_name_without_allocating(file, cause):
    tracemalloc.start()
    try:
        with pytest.raises(FileFormatError, match=f"lesson.demo.*{cause}"):
            load(file, BAD_FILES[cause])
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_the_size_limit_holds_both_ways(tmp_path, saved, monkeypatch):
    monkeypatch.setattr(demo, "MAX_FILE_BYTES", len(saved) // 2)
    with pytest.raises(UsageError, match="limit"):
        save_demo(THREE, tmp_path / "big.demo")
    with pytest.raises(FileFormatError, match="limit"):
        load(tmp_path / "big.demo", saved)


def test_a_folder_loads_in_order_and_skips_what_is_unusable(tmp_path):
    for name, data in [("b.DEMO", recording(walk(2))), ("a.demo", recording(walk(3))), ("a.demo.meta", b"x")]:
        (tmp_path / name).write_bytes(data)
    (tmp_path / "blank.demo").write_bytes(recording([]))
    with pytest.warns(UnityLabWarning, match="Skipped.*blank.demo") as caught:
        assert load_demo(tmp_path).lengths.tolist() == [3, 2]
    assert len(caught) == 1


def test_paths_that_give_nothing(tmp_path):
    with pytest.raises(FileFormatError, match="no file at .*typo.demo"):
        load_demo(tmp_path / "typo.demo")
    with pytest.raises(FileFormatError, match="no .demo file in"):
        load_demo(tmp_path)
    (tmp_path / "blank.demo").touch()
    with pytest.raises(FileFormatError, match="blank.demo: it is empty"):
        load_demo(tmp_path)


def test_a_folder_of_two_behaviours_shows_both(tmp_path, saved):
    (tmp_path / "a.demo").write_bytes(saved)
    (tmp_path / "b.demo").write_bytes(recording(walk(2)))
    with pytest.raises(SpecMismatchError, match=r"a.demo: .*camera.*\n.*b.demo: .*1 continuous"):
        load_demo(tmp_path)


def test_a_failed_save_leaves_the_old_file_alone(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    target = tmp_path / "new" / "kept.demo"
    save_demo(THREE[0], target)
    before = target.read_bytes()
    broken = made_up(HYBRID, 2)
    broken.rewards[1] = np.nan
    with pytest.raises(UsageError, match="episode 1, the reward is NaN"):
        save_demo([THREE[0], broken], target)
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save_demo(THREE, target)
    assert target.read_bytes() == before
    assert list(target.parent.iterdir()) == [target]


def test_save_refuses_wrong_arguments(tmp_path):
    for episodes, path, cause in [
        (Episodes([], HYBRID), tmp_path / "a.demo", "no episodes"),
        (tmp_path / "a.demo", Episodes(THREE), "path must be"),
        ("expert", tmp_path / "a.demo", "takes episodes"),
        (THREE, tmp_path, "is a folder"),
    ]:
        with pytest.raises(UsageError, match=cause):
            save_demo(episodes, path)
    assert not list(tmp_path.iterdir())
