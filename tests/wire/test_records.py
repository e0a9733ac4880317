import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.wire.helpers import floats, png_of, record
from unitylab.data.actions import ActionTuple
from unitylab.data.specs import ActionSpec
from unitylab.wire import observations
from unitylab.wire.actions import (
    brain_parameters,
    decode_actions,
    encode_actions,
    read_action_spec,
    write_actions,
)
from unitylab.wire.errors import WireError
from unitylab.wire.messages import Observation, UnityMessage
from unitylab.wire.observations import decode_observations, read_sensor
from unitylab.wire.records import decode_records, encode_records

PLANES = np.random.default_rng(0).integers(256, size=(6, 4, 5), dtype=np.uint8)
FIRST, SECOND = (png_of(np.moveaxis(PLANES[start : start + 3], 0, -1)) for start in (0, 3))


def decode(channels_last=False, **fields):
    observation = Observation(compression_type=int("compressed_data" in fields), **fields)
    return decode_observations([observation], read_sensor(observation, channels_last))[0]


@pytest.mark.parametrize(
    ("axes", "properties", "guess"),
    [
        ((1, 2, 0), (2, 2, 1), False),
        ((0, 1, 2), (1, 2, 2), True),
        ((1, 2, 0), (), True),
        ((0, 1, 2), (), False),
    ],
)
def test_float_images_come_out_channels_first(axes, properties, guess):
    sent = PLANES.transpose(axes)
    data = {"data": floats(*sent.ravel())}
    image = decode(guess, shape=sent.shape, dimension_properties=properties, float_data=data)
    assert image.dtype == np.float32
    assert np.array_equal(image, PLANES)


@pytest.mark.parametrize("shape", [(3, 4, 5), (4, 5, 3)])
@pytest.mark.parametrize("guess", [False, True])
def test_a_png_reveals_its_own_layout(shape, guess):
    assert np.array_equal(decode(guess, shape=shape, compressed_data=FIRST), PLANES[:3])


@pytest.mark.parametrize(
    ("mapping", "expected"),
    [
        ((), PLANES[:4]),
        ((1, 0, -1, 2, -1, -1), PLANES[[1, 0, 3]]),
        ((0, 0, 0, 1, 1, 1), np.float32(PLANES.reshape(2, 3, 4, 5).mean(axis=1) / 255)),
        ((), np.float32(PLANES[:3].mean(axis=0, keepdims=True) / 255)),
    ],
    ids=["padding", "reordered", "two grey frames", "grey"],
)
def test_concatenated_pngs_and_mappings(mapping, expected):
    image = decode(shape=expected.shape, compressed_data=FIRST + SECOND, compressed_channel_mapping=mapping)
    assert image.dtype == expected.dtype
    np.testing.assert_allclose(image, expected, rtol=1e-6)


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def claiming(side):
    return FIRST[:8] + chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)) + FIRST[33:]


def test_the_letters_iend_inside_a_png_do_not_end_it():
    data = FIRST[:33] + chunk(b"tEXt", b"a\0" + FIRST[-12:]) + FIRST[33:] + SECOND
    assert np.array_equal(decode(shape=(6, 4, 5), compressed_data=data), PLANES)


@pytest.mark.parametrize(
    ("shape", "data", "mapping", "cause"),
    [
        ((3, 2, 2), FIRST, (), "declared shape"),
        ((6, 4, 5), FIRST + png_of(np.zeros((900, 900, 3))), (), "900 high"),
        ((3, 8000, 8000), claiming(8000), (), "more than .* bytes can hold"),
        ((3, 9000, 9000), claiming(9000), (), "limit is 8192"),
        ((2**31 - 1, 4, 5), FIRST, (), "only 3"),
        ((2, 4, 5), FIRST, (0, 0, 0), "mapping"),
        ((3, 4, 5), FIRST[:-1], (), "cut short"),
        ((3, 4, 5), FIRST[:50] + b"??" + FIRST[52:], (), "checksum"),
        ((3, 4, 5), b"", (), "not a PNG"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_png_is_refused_before_decoding(shape, data, mapping, cause, monkeypatch):
    monkeypatch.setattr(Image, "frombytes", lambda *_, **__: pytest.fail("decoded"))
    with pytest.raises(WireError, match=cause):
        decode(shape=shape, compressed_data=data, compressed_channel_mapping=mapping)


def test_a_png_with_good_checksums_and_bad_pixels():
    with pytest.raises(WireError, match="cannot be decoded"):
        decode(shape=(3, 4, 5), compressed_data=FIRST[:33] + chunk(b"IDAT", b"nonsense") + FIRST[-12:])


@pytest.mark.parametrize("planes", [1, 2, 3, 4])
def test_every_colour_type_with_its_pixels_in_two_chunks(planes):
    whole = png_of(np.moveaxis(PLANES[:planes], 0, -1).squeeze())
    pixels = whole[41:-16]
    data = whole[:33] + chunk(b"IDAT", pixels[:7]) + chunk(b"IDAT", pixels[7:]) + whole[-12:]
    assert np.array_equal(decode(shape=(planes, 4, 5), compressed_data=data), PLANES[:planes])


def test_an_interlaced_png():
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 2, 2, 8, 0, 0, 0, 1))
    passes = bytes([0, 10, 0, 20, 0, 30, 40])  # each starts with its filter
    data = FIRST[:8] + header + chunk(b"IDAT", zlib.compress(passes)) + FIRST[-12:]
    assert decode(shape=(1, 2, 2), compressed_data=data).tolist() == [[[10, 20], [30, 40]]]


@pytest.mark.parametrize(
    "data",
    [
        FIRST[:33] + FIRST[8:],
        FIRST[:33] + FIRST[-12:],
        FIRST[:33] + chunk(b"IDAT", FIRST[41:70]) + FIRST[-12:],
    ],
    ids=["two headers", "no pixels", "too few pixels"],
)
def test_a_png_whose_chunks_do_not_make_a_picture(data):
    with pytest.raises(WireError, match="cannot be decoded"):
        decode(shape=(3, 4, 5), compressed_data=data)


def test_images_past_the_memory_limit_are_refused(monkeypatch):
    monkeypatch.setattr(observations, "MAX_BATCH_BYTES", 59)
    with pytest.raises(WireError, match="limit"):
        decode(shape=(3, 4, 5), compressed_data=FIRST)


def test_a_batch_of_records_both_ways():
    infos = [
        record(1, id=7, reward=0.5, group_id=2, group_reward=3, action_mask=b"\0\1\1").agent_info,
        record(2, id=7, done=True, max_step_reached=True).agent_info,
        record(3, action_mask=b"\1").agent_info,
    ]
    sensor, actions = read_sensor(infos[0].observations[0], False), ActionSpec(0, (2, 1))
    records = decode_records(infos, [sensor], actions)
    again = decode_records(list(encode_records(records, [sensor.spec])), [sensor], actions)
    for batch in (records, again):
        assert batch.frames.sensors[0].tolist() == [[1], [2], [3]]
        assert batch.frames.sensors[0].flags.writeable
        assert batch.frames.mask.tolist() == [[0, 1, 1], [0, 0, 0], [0, 0, 0]]
        assert (batch.agent_id.tolist(), batch.reward.tolist()) == ([7, 7, 0], [0.5, 0, 0])
        assert batch.done.tolist() == batch.interrupted.tolist() == [False, True, False]
        assert (batch.group_id.tolist(), batch.group_reward.tolist()) == ([2, 0, 0], [3, 0, 0])
    assert decode_records([], [sensor], actions).frames.sensors[0].shape == (0, 1)

    infos[1].observations[0].float_data.data = floats(1, 2)
    with pytest.raises(WireError, match="sensor 0, it has 2 values where 1") as caught:
        decode_records(infos, [sensor], actions)
    assert caught.value.row == 1


@pytest.mark.parametrize("spec", [ActionSpec(2), ActionSpec(0, (3, 1))], ids=str)
def test_old_readers_can_tell_the_action_spec(spec):
    brain = brain_parameters("Ball?team=0", spec, is_training=True)
    brain.ClearField("action_spec")
    assert read_action_spec(brain) == spec


def test_old_players_get_the_actions_in_one_list():
    [message] = encode_actions(ActionTuple([[0.5, -2]], [[3]]))
    assert message.vector_actions_deprecated == floats(0.5, -2, 3)
    message.ClearField("continuous_actions")
    message.ClearField("discrete_actions")
    actions = decode_actions([message], ActionSpec(2, (4,)))
    assert (actions.continuous.tolist(), actions.discrete.tolist()) == ([[0.5, -2]], [[3]])


@given(
    rows=st.integers(0, 4),
    continuous=st.sampled_from([0, 1, 2, 15, 32, 3000]),
    branches=st.sampled_from([0, 1, 3, 128]),
    options=st.sampled_from([(0, 1), (0, 128), (127, 129), (-1, 2), (0, 60_000)]),
)
def test_a_table_of_actions_is_the_same_as_a_message_for_each(rows, continuous, branches, options):
    rng = np.random.default_rng(0)
    actions = ActionTuple(rng.normal(size=(rows, continuous)), rng.integers(*options, (rows, branches)))
    listed = UnityMessage().unity_input.rl_input.agent_actions["Ball"]
    write_actions(actions, listed)
    assert list(listed.value) == list(encode_actions(actions))
