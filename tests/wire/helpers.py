"""Made-up episodes and recordings."""

import io

import numpy as np
from hypothesis import strategies as st
from PIL import Image

from unitylab.data.actions import ActionTuple
from unitylab.data.episodes import Episode, Episodes
from unitylab.data.specs import ActionSpec, BehaviorSpec, ObservationSpec, ObservationType
from unitylab.wire import messages
from unitylab.wire.demo.file import write_demo

HYBRID = BehaviorSpec(
    [ObservationSpec((3,), name="state"), ObservationSpec((4, 2, 3), name="camera")], ActionSpec(2, (3, 1))
)


def floats(*values):
    return np.array(values, "<f4").tobytes()


def png_of(pixels):
    """An (H, W, planes) array as a PNG file."""
    buffer = io.BytesIO()
    Image.fromarray(np.asarray(pixels, np.uint8)).save(buffer, "PNG")
    return buffer.getvalue()


def made_up(spec, length, outcome="finished", seed=0, agent_id=0, as_bytes=True):
    rng = np.random.default_rng(seed)
    branches = spec.action_spec.discrete_branches
    obs = [
        rng.integers(256, size=(length + 1, *sensor.shape), dtype=np.uint8)
        if sensor.is_image and as_bytes
        else rng.normal(size=(length + 1, *sensor.shape))
        for sensor in spec.observation_specs
    ]
    continuous = rng.normal(scale=20, size=(length, spec.action_spec.continuous_size))
    return Episode(
        spec,
        obs,
        ActionTuple(continuous, rng.random((length, len(branches))) * branches // 1),
        rng.normal(size=length),
        terminated=outcome == "finished",
        interrupted=outcome == "interrupted",
        agent_id=agent_id,
        action_mask=[rng.random((length + 1, size)) < 0.3 for size in branches],
    )


@st.composite
def any_episodes(draw):
    shapes = st.just((0,)) | st.lists(st.integers(1, 7), min_size=1, max_size=3).map(tuple)
    kinds = st.sampled_from(ObservationType)
    sensor = st.builds(ObservationSpec, shapes, observation_type=kinds, name=st.text(max_size=5))
    actions = st.builds(ActionSpec, st.integers(0, 3), st.lists(st.integers(1, 4), max_size=3))
    spec = BehaviorSpec(draw(st.lists(sensor, min_size=1, max_size=3)), draw(actions))
    outcomes = st.sampled_from(["finished", "interrupted", "unfinished"])
    plans = st.tuples(st.integers(1, 4), outcomes, st.integers(0, 999), st.integers(0, 1), st.booleans())
    episodes = [made_up(spec, *plan) for plan in draw(st.lists(plans, min_size=1, max_size=5))]
    return Episodes(episodes, spec, draw(st.text(max_size=8)))


def contents(episode):
    """All that a file keeps of an episode, in a form that `==` compares."""
    arrays = [*episode.obs, *(episode.action_mask or []), *vars(episode.actions).values(), episode.rewards]
    return episode.outcome, [(array.shape, array.dtype, array.tobytes()) for array in arrays]


def record(position, action=None, shape=(1,), **info):
    """A record that observes one number."""
    observation = {"shape": shape, "float_data": {"data": floats(position)}}
    return messages.AgentInfoActionPair(
        agent_info={"observations": [observation], **info}, action_info=action
    )


def recording(records, brain=None, count=None, trailer=True):
    """The bytes that Unity's recorder leaves. By default there is one continuous action."""
    count = len(records) if count is None else count
    header = messages.DemonstrationMeta(api_version=1, demonstration_name="Made up", number_steps=count)
    brain = messages.BrainParameters(**brain or {"action_spec": {"num_continuous_actions": 1}})
    file = io.BytesIO()
    write_demo(file, header, brain, records)
    return file.getvalue() + (header.SerializeToString() if trailer else b"")
