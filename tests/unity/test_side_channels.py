"""Side channels, through public names alone."""

import struct
import time
import uuid

import numpy as np
import pytest

import unitylab as ul

OWN = "621f0a70-4f87-11ea-a6bf-784f4387d1f7"
OTHER = "0a1b2c3d-4e5f-6071-8293-a4b5c6d7e8f9"
LEVEL = 3  # a column of the sensor "body"
FAST = {
    "width": 84,
    "height": 84,
    "quality_level": 5,
    "time_scale": 20,
    "target_frame_rate": -1,
    "capture_frame_rate": 60,
}
REAL_TIME = {
    **FAST,
    "width": 1280,
    "height": 720,
    "time_scale": 1,
    "target_frame_rate": 60,
    "capture_frame_rate": 0,
}


class Chat(ul.SideChannel):
    def __init__(self):
        super().__init__(uuid.UUID(OWN))
        self.heard = []

    def say(self, words):
        message = ul.OutgoingMessage()
        message.write_string(words)
        message.write_bool(True)
        message.write_int32(-7)
        message.write_float32_list([0.5, 2])
        self.queue_message_to_send(message)

    def on_message_received(self, msg):
        values = msg.read_string(), msg.read_bool(), msg.read_int32(), msg.read_float32_list()
        self.heard.append((*values, msg.read_float32(default_value=9)))


def engine(game, launch=None):
    """The settings that the player now has."""
    entries = game.journal("engine", launch)
    return {name: value for entry in entries for name, value in entry.items() if name in FAST}


def test_a_channel_of_ones_own(build):
    game, chat = build(echo=[OWN]), Chat()
    chat.say("early")
    env = game.open(side_channels=[chat])
    assert chat.heard == [("early", True, -7, [0.5, 2], 9)]
    chat.say("one")
    chat.say("two")
    env.step()
    chat.say("three")
    env.reset()
    env.step()
    assert [words for words, *_ in chat.heard] == ["early", "one", "two", "three"]
    payload = bytes.fromhex(game.journal("message")[1]["payload"])
    assert payload == struct.pack("<i3s?ii2f", 3, b"one", True, -7, 2, 0.5, 2)


def test_raw_bytes_and_float_properties(build):
    raw, properties = ul.RawBytesChannel(OTHER), ul.FloatPropertiesChannel()
    env = build(echo=[OTHER]).open(side_channels=[raw, properties])
    raw.send_raw_data(b"\0\xff")
    raw.send_raw_data(b"")
    properties.set_property("wind", 1.5)
    env.step()
    assert raw.get_and_clear_received_messages() == [b"\0\xff", b""]
    assert properties.get_property_dict_copy() == {"wind": 1.5, "twice wind": 3}


def test_more_than_a_player_accepts_at_once_is_spread_over_steps(build):
    channels = [ul.RawBytesChannel(OWN), ul.RawBytesChannel(OTHER)]
    env = build(echo=[OWN, OTHER]).open(side_channels=channels)
    for channel in channels:
        channel.send_raw_data(bytes(3 * 2**20))
    with pytest.warns(ul.UnityLabWarning, match="4 MiB"):
        env.step()
    env.step()
    assert [list(map(len, each.get_and_clear_received_messages())) for each in channels] == [[3 * 2**20]] * 2


def test_messages_that_nobody_reads_draw_one_warning(build):
    with pytest.warns(ul.UnityLabWarning, match=OTHER) as caught:
        env = build(announce=[[OTHER, "01"]]).open()
        env.step()
        env.step()
    assert len([each for each in caught if OTHER in str(each.message)]) == 1


def test_parameters_shape_the_reset_that_carries_them_and_stay(build):
    game = build()
    env = game.open()
    assert env.reset({"level": 2.5}).decisions.obs[0][:, LEVEL].tolist() == [2.5] * 3
    assert env.reset().decisions.obs[0][:, LEVEL].tolist() == [2.5] * 3
    assert env.reset({"level": 0}).decisions.obs[0][:, LEVEL].tolist() == [0] * 3
    assert [entry["value"] for entry in game.journal("parameter")] == [2.5, 0]


def test_samplers_are_drawn_in_the_player(build):
    game = build(agents=20)
    env = game.open()
    config = {"mass": ul.Uniform(1, 2), "size": ul.Gaussian(3, 0.5), "level": ul.MultiRange([(0, 1), (8, 9)])}
    levels = env.reset(config).decisions.obs[0][:, LEVEL]
    assert set(np.floor(levels)) == {0, 8}
    sent = game.journal("parameter")
    assert {entry["key"]: (entry["sampler"], entry["numbers"]) for entry in sent} == {
        "mass": (0, [1, 2]),
        "size": (1, [3, 0.5]),
        "level": (2, [0, 1, 8, 9]),
    }
    assert len({entry["seed"] for entry in sent}) == 3


def test_a_parameter_that_cannot_be_sent_changes_nothing(build):
    game = build()
    env = game.open()
    with pytest.raises(ul.UnityLabError, match="ASCII"):
        env.reset({"level": 1, "größe": 2})
    env.step()
    assert (game.journal("parameter"), dict(env.parameters)) == ([], {})


@pytest.mark.filterwarnings("ignore:Launching a player again")
def test_a_relaunched_player_gets_the_settings_again(build):
    game, properties = build(exit_at=2, first_launch_only=True), ul.FloatPropertiesChannel()
    env = game.open(side_channels=[properties])
    properties.set_property("wind", 1)
    env.reset({"level": 4}, train_mode=False)
    properties.set_property("wind", 2)
    env.step()
    with pytest.raises(ul.UnityLabError, match="exited"):
        env.step()
    assert env.reset().decisions.obs[0][:, LEVEL].tolist() == [4] * 3
    assert engine(game, launch=1) == REAL_TIME
    assert [(entry["key"], entry["value"]) for entry in game.journal("property", launch=1)] == [("wind", 2)]


def test_the_mode_changes_between_any_two_steps_without_a_relaunch(build):
    game = build(period=5, max_step=0)
    env = game.open()
    assert engine(game) == FAST
    env.train_mode = False
    started = time.monotonic()
    assert not env.step().decisions.first.any()
    assert time.monotonic() - started >= 5 * 0.02
    assert engine(game) == REAL_TIME
    env.reset(train_mode=True)
    assert engine(game) == FAST
    sent = len(game.journal("engine"))
    env.step()
    assert (len(game.journal("engine")), game.launches) == (sent, 1)


def test_both_presets_can_be_overridden(build):
    game = build()
    env = game.open(fast={"time_scale": 50, "quality_level": 0}, real_time={"width": 640, "height": 480})
    assert engine(game) == {**FAST, "time_scale": 50, "quality_level": 0}
    env.reset(train_mode=False)
    assert engine(game) == {**REAL_TIME, "width": 640, "height": 480}


@pytest.mark.parametrize(
    ("preset", "named"),
    [
        ({"timescale": 5}, "time_scale"),
        ({"width": 1.5}, "width"),
        ({"time_scale": float("nan")}, "time_scale"),
    ],
)
def test_a_bad_preset_is_refused_before_the_launch(build, preset, named):
    game = build()
    with pytest.raises(ul.UnityLabError, match=named):
        game.open(fast=preset)
    assert game.launches == 0


@pytest.mark.slow
def test_training_records_statistics_and_sends_no_analytics(build):
    stats = [
        ["Game/Mean", 0, [1, 3]],
        ["Game/Last", 1, [1, 3]],
        ["Game/Sum", 2, [1, 3]],
        ["Game/Spread", 3, [2, 6]],
    ]
    game = build(agents=4, stats=stats)
    model = ul.PPO(game.open(), buffer_size=64, batch_size=32)
    model.train(200)
    before, last = model.history[-2], model.history[-1]
    assert (last["Game/Mean"], last["Game/Last"], last["Game/Spread"]) == (2, 3, 4)
    assert last["Game/Sum"] == last["steps"] - before["steps"]  # 4 for each step of 4 agents
    assert not game.journal("analytics") + game.journal("dropped")
