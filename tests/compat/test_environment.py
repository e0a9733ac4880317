import pickle
import time

import numpy as np
import pytest

import unitylab as ul
from tests.support.players import free_port, wait_until
from unitylab.compat import exception
from unitylab.compat.base_env import ActionTuple
from unitylab.compat.environment import UnityEnvironment
from unitylab.compat.side_channel.environment_parameters_channel import EnvironmentParametersChannel

KEY = "Game?team=0"


def test_nothing_is_sent_but_what_the_script_sends(build, launch):
    game, parameters = build(branches=[3], masks=True), EnvironmentParametersChannel()
    env = launch(game, side_channels=[parameters], seed=-1)
    assert not env.behavior_specs
    parameters.set_float_parameter("level", 4)
    env.reset()
    assert env.get_steps(KEY)[0].obs[0][:, 3].tolist() == [4, 4, 4]
    env.step()
    assert env.get_steps(KEY)[0][1].action_mask[0][2]
    env.set_actions(KEY, ActionTuple(np.full((3, 2), 2.5), np.full((3, 1), 2)))
    env.step()
    env.step()
    assert [entry["actions"][KEY][1][1] for entry in game.journal("step")] == [
        [0, 0, 0],
        [2.5, 2.5, 2],
        [0, 0, 0],
    ]
    assert not game.journal("engine") + game.journal("reset")


def test_each_environment_is_a_new_player_with_its_own_log(build, launch, tmp_path):
    game = build()
    for worker in (0, 1):
        launch(game, worker_id=worker, log_folder=tmp_path / "logs").reset()
    assert len(game.running()) == 2
    assert sorted(log.name for log in (tmp_path / "logs").iterdir()) == ["Player-0.log", "Player-1.log"]
    ul.close_all()
    assert not game.running()


def test_a_port_is_free_again_as_soon_as_its_environment_is_closed(build, launch):
    game, port = build(), free_port()
    first = launch(game, base_port=port)
    first.reset()
    with pytest.raises(exception.UnityWorkerInUseException):
        launch(game, base_port=port)
    first.close()
    second = launch(game, base_port=port)
    second.reset()
    assert list(second.behavior_specs) == [KEY]


def test_a_crash_at_the_start_is_raised_by_the_constructor_with_the_log(build, launch):
    with pytest.raises(exception.UnityEnvironmentException, match=r"(?s)code 3.*the game broke") as caught:
        launch(build(exit_at="start"))
    assert isinstance(caught.value, ul.UnityLabError)


@pytest.mark.slow
def test_the_timeout_counts_only_waiting_and_the_next_step_finishes_the_late_one(build, launch):
    game = build(hang_at=1, hang_seconds=4, period=3, stagger=True)
    env = launch(game, timeout_wait=3)
    time.sleep(3.1)
    env.reset()
    with pytest.raises(exception.UnityTimeOutException):
        env.step()
    env.step()
    assert len(game.journal("step")) == 1
    assert list(env.get_steps(KEY)[0]) == [1]
    env.set_actions(KEY, ActionTuple(np.ones((1, 2))))
    env.step()
    assert game.journal("step")[-1]["actions"][KEY] == [[1, [1, 1]]]


def test_leaving_play_mode_ends_the_script(editor):
    unity = editor()
    unity.play()
    env = UnityEnvironment(base_port=unity.port)
    env.reset()
    unity.stop()
    with pytest.raises(exception.UnityCommunicatorStoppedException, match="left Play mode"):
        wait_until(env.step)
    env.close()


def test_what_scripts_pass_between_processes_can_be_pickled(build, launch):
    env = launch(build())
    env.reset()
    specs, (decisions, _), error = pickle.loads(
        pickle.dumps((env.behavior_specs, env.get_steps(KEY), exception.UnityWorkerInUseException(7)))
    )
    assert specs == env.behavior_specs
    assert list(decisions) == [0, 1, 2]
    assert str(error).startswith("The port of worker 7 is in use")
