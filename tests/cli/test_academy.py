"""What the player does with each kind of reply, without a socket."""

import time
import uuid

import numpy as np
import pytest

import unitylab as ul
from tests.cli.helpers import Mirror
from unitylab.cli.player.academy import Academy
from unitylab.cli.player.messages import read_parameter
from unitylab.cli.player.serving import PACKAGE_VERSION
from unitylab.scenes.twins.basic import Basic
from unitylab.unity.translation import Translator, reply, to_steps
from unitylab.wire.channels import ENGINE, PARAMETERS, engine_messages, parameter_message
from unitylab.wire.errors import WireError
from unitylab.wire.handshake import RESET, STEP
from unitylab.wire.messages import UnityMessage
from unitylab.wire.side_channels import join_frames


class Driver:
    def __init__(self, scene, seed=0):
        self.log, self.key = [], f"{scene.__name__}?team=0"
        self.academy, self.translator = Academy(scene, None, seed, self.log.append), Translator(0, 1)

    def send(self, command=STEP, actions=None, frames=()):
        data = reply(command, {} if actions is None else {self.key: actions}, join_frames(frames))
        self.output = self.academy.follow(UnityMessage.FromString(data).unity_input.rl_input).unity_output
        self.translator.note_behaviors(self.output)
        records = self.translator.read(self.output, PACKAGE_VERSION)[self.key]
        spec = self.translator.specs[self.key]
        return to_steps(records, spec.action_spec, ul.TerminalSteps.empty(spec))


@pytest.fixture
def mirror():
    driver = Driver(Mirror)
    driver.send(RESET)
    return driver


def test_float_images_lie_as_the_announced_package_writes_them():
    class Uncompressed(Mirror):
        def observe(self):
            return [self.pixels / 255, self.last]

    decisions, _ = Driver(Uncompressed).send(RESET)
    assert np.array_equal(decisions.obs[0], ul.open(Uncompressed).steps.decisions.obs[0])


def test_records_equal_the_scenes_own_steps():
    driver, env, rng = Driver(Mirror, seed=4), ul.open(Mirror, seed=4), np.random.default_rng(0)
    sent, steps, endings = driver.send(RESET), env.steps, set()
    for _ in range(40):
        for theirs, ours in zip(sent, steps[driver.key], strict=True):
            np.testing.assert_equal(
                (theirs.obs, theirs.reward, theirs.agent_id), (ours.obs, ours.reward, ours.agent_id)
            )
        np.testing.assert_equal(sent[0].action_mask, steps.decisions.action_mask)
        np.testing.assert_equal(sent[1].interrupted, steps.terminals.interrupted)
        endings.update(sent[1].interrupted.tolist())
        records = driver.output.rl_output.agentInfos[driver.key].value
        assert [record.done for record in records] == [True] * len(sent[1]) + [False] * 3
        assert all(record.observations[0].compressed_data.startswith(b"\x89PNG") for record in records)
        actions = ul.ActionTuple(rng.uniform(-1, 1, (3, 2)), rng.integers(2, size=(3, 2)) * [2, 1])
        sent, steps = driver.send(actions=actions), env.step(actions)
    assert endings == {True, False}


def test_the_behaviour_is_announced_once_and_a_reset_sends_no_terminals(mirror):
    assert len(mirror.output.rl_initialization_output.brain_parameters) == 1
    mirror.send(actions=ul.ActionTuple(np.ones((3, 2))))
    decisions, terminals = mirror.send(RESET)
    assert not mirror.output.HasField("rl_initialization_output")
    assert len(terminals) == 0
    assert not decisions.obs[1].any()


@pytest.mark.parametrize(
    ("actions", "applied"),
    [
        (None, [[0, 0, 0, 0]] * 3),
        (ul.ActionTuple([[0.5, 1]], [[2, 1]]), [[0.5, 1, 2, 1], [0, 0, 0, 0], [0, 0, 0, 0]]),
        (ul.ActionTuple(discrete=[[2, 1]] * 5), [[0, 0, 2, 1]] * 3),
        (
            ul.ActionTuple([[3, -np.inf], [np.nan, 0.5], [0, 0]], [[1, 1], [3, -1], [2, 0]]),
            [[1, -1, 0, 1], [0, 0.5, 0, 0], [0, 0, 2, 0]],
        ),
    ],
    ids=["none", "too few", "too many, and half empty", "out of range or masked"],
)
def test_any_actions_become_legal_ones(mirror, actions, applied):
    decisions, _ = mirror.send(actions=actions)
    assert decisions.obs[1].tolist() == applied


@pytest.mark.parametrize("actions", [ul.ActionTuple(np.zeros((3, 5))), ul.ActionTuple(discrete=[[0]] * 3)])
def test_an_action_of_the_wrong_length_is_refused(mirror, actions):
    with pytest.raises(WireError, match="2 are expected"):
        mirror.send(actions=actions)


@pytest.mark.parametrize(
    "value", [2.5, ul.Uniform(1, 2), ul.Gaussian(3, 0.5), ul.MultiRange([(1, 2), (5, 6)])]
)
def test_parameters_read_back(value):
    assert read_parameter(parameter_message("scale", value, seed=9)) == ("scale", value)


def test_unknown_parameters_and_channels_are_logged_once(mirror):
    channel = uuid.UUID(int=1)
    for _ in range(2):
        mirror.send(frames=[(PARAMETERS, parameter_message("wind", 1, 0)), (channel, b"hello")])
    parameter_line, channel_line = mirror.log
    assert "'wind'" in parameter_line
    assert str(channel) in channel_line


def test_time_scale_1_is_real_time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: now.append(now.pop() + seconds))
    driver = Driver(Basic)
    driver.send(RESET)

    def seconds_for_ten_steps(**settings):
        start = now[0]
        driver.send(frames=[(ENGINE, body) for body in engine_messages(settings)])
        for _ in range(9):
            driver.send()
        return now[0] - start

    assert seconds_for_ten_steps() == 0
    assert seconds_for_ten_steps(time_scale=1, quality_level=5) == pytest.approx(10 * Basic.seconds_per_step)
    assert seconds_for_ten_steps(time_scale=20, quality_level=1) == 0
