import time
import uuid

import numpy as np
import pytest

import unitylab as ul
from unitylab.compat import exception, logging_util
from unitylab.compat.base_env import ActionTuple
from unitylab.compat.registry import default_registry
from unitylab.compat.side_channel.engine_configuration_channel import EngineConfigurationChannel
from unitylab.compat.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from unitylab.compat.side_channel.raw_bytes_channel import RawBytesChannel
from unitylab.data.errors import UnityLabWarning

BALL, GRID = "3DBall?team=0", "GridWorld?team=0"


def test_a_scene_gives_the_episodes_of_ul_open_with_its_actions_clipped():
    env, twin = (
        default_registry["3DBall"].make(seed=4, no_graphics=True, worker_id=3),
        ul.open("3DBall", seed=4),
    )
    env.reset()
    endings = 0
    with pytest.warns(UnityLabWarning, match="Clipped") as warned:
        for noise in np.random.default_rng(0).normal(0, 2, (40, 12, 2)):
            env.set_actions(BALL, ActionTuple(noise))
            env.step()
            for ours, theirs in zip(env.get_steps(BALL), twin.step(noise.clip(-1, 1))[BALL], strict=True):
                np.testing.assert_array_equal(ours.obs[0], theirs.obs[0])
            endings += len(env.get_steps(BALL)[1])
    assert endings
    assert len(warned) == 1


def test_a_masked_or_impossible_option_becomes_the_first_allowed_one():
    env, twin = default_registry["GridWorld"].make(), ul.open("GridWorld")
    env.reset()
    (forbidden,) = env.get_steps(GRID)[0].action_mask
    assert forbidden.any()
    env.set_actions(GRID, ActionTuple(discrete=np.where(forbidden.any(1), forbidden.argmax(1), 99)[:, None]))
    with pytest.warns(UnityLabWarning, match="masked or out of range"):
        env.step()
    np.testing.assert_array_equal(env.get_steps(GRID)[0].obs[0], twin.step().decisions.obs[0])


@pytest.mark.parametrize(
    ("method", "arguments", "setting"),
    [
        ("set_float_parameter", [20], 20),
        ("set_uniform_sampler_parameters", [2, 5, 1], ul.Uniform(2, 5)),
        ("set_gaussian_sampler_parameters", [5, 1, 1], ul.Gaussian(5, 1)),
        ("set_multirangeuniform_sampler_parameters", [[(1, 2), (4, 5)], 1], ul.MultiRange([(1, 2), (4, 5)])),
    ],
)
def test_parameters_reach_a_scene(method, arguments, setting):
    parameters = EnvironmentParametersChannel()
    env = default_registry["3DBall"].make(side_channels=[parameters])
    getattr(parameters, method)("gravity", *arguments)
    env.reset()
    env.step()
    changed, usual = ul.open("3DBall"), ul.open("3DBall")
    changed.reset({"gravity": setting}, seed=0)
    seen = env.get_steps(BALL)[0].obs[0]
    np.testing.assert_array_equal(seen, changed.step().decisions.obs[0])
    assert not np.array_equal(seen, usual.step().decisions.obs[0])


def test_what_a_scene_cannot_use_is_reported():
    parameters, raw = EnvironmentParametersChannel(), RawBytesChannel(uuid.UUID(int=1))
    env = default_registry["3DBall"].make(side_channels=[parameters, raw])
    parameters.set_float_parameter("gravty", 1)
    with pytest.warns(UnityLabWarning, match="Did you mean 'gravity'"):
        env.reset()
    raw.send_raw_data(b"hello")
    with pytest.warns(UnityLabWarning, match="dropped"):
        env.step()
    parameters.set_float_parameter("scale", -1)
    with pytest.raises(exception.UnityEnvironmentException, match="scale must lie between"):
        env.reset()
    env.reset()
    with pytest.raises(exception.UnityEnvironmentException, match="Did you mean 'seed'"):
        default_registry["Basic"].make(sed=1)
    with pytest.raises(KeyError, match="Did you mean '3DBall'"):
        default_registry["3dball"]
    assert "Walker" not in default_registry


def test_time_scale_1_is_real_time():
    engine = EngineConfigurationChannel()
    env = default_registry["3DBall"].make(side_channels=[engine])
    engine.set_configuration_parameters(time_scale=1)
    env.reset()
    start = time.monotonic()
    for _ in range(4):
        env.step()
    assert time.monotonic() - start > 3 * ul.open("3DBall").seconds_per_step > 0
    engine.set_configuration_parameters(time_scale=20)
    env.step()
    assert env._env.train_mode


def test_loggers_share_one_level(capsys):
    logger = logging_util.get_logger("a script")
    logging_util.set_log_level(logging_util.ERROR)
    logger.warning("hidden")
    logging_util.set_log_level(logging_util.INFO)
    logging_util.get_logger("a script").info("shown")
    assert capsys.readouterr().out == "[INFO] shown\n"
