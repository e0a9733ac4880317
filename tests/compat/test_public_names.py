"""Every public name of mlagents_envs is in unitylab.compat, or is listed here with the reason why not."""

import json
import logging
import re
from pathlib import Path

import numpy as np
import pytest

from tests.compat import public_names
from tests.compat.test_same_output import OFFLINE
from tests.support.peer import run_in_peer
from unitylab.compat import logging_util
from unitylab.compat.base_env import ActionTuple, BehaviorMapping
from unitylab.compat.side_channel import IncomingMessage, OutgoingMessage
from unitylab.compat.side_channel.engine_configuration_channel import EngineConfigurationChannel
from unitylab.compat.side_channel.environment_parameters_channel import EnvironmentParametersChannel

ABSENT_MODULES = {
    r"communicator_objects.*|(rpc_|mock_)?communicator|rpc_utils|env_utils": "ML-Agents' own transport",
    r"side_channel\.side_channel_manager": "ML-Agents' own transport",
    r"side_channel\.default_training_analytics_side_channel": "No analytics are sent",
    r"registry\.(binary_utils|remote_registry_entry)|envs\.pettingzoo_env_factory": "Nothing is downloaded",
    r"envs\.(env_helpers|unity_pettingzoo_base_env)": "The insides of the two PettingZoo wrappers",
    r"timers": "The profiler of ML-Agents' trainers",
}
DIFFERENCES = {
    r".*:logger": "Notices are Python warnings",
    r".*\.MESSAGE_TEMPLATE": "Errors are worded differently",
    r"side_channel:DefaultTrainingAnalyticsSideChannel.*": "No analytics are sent",
    r"envs:(PettingZooEnvFactory.*|default_registry)|.*\.register_from_yaml": "Nothing is downloaded",
    r".*\.academy_capabilities": "A protobuf message of ML-Agents' own transport",
    r"base_env:ActionSpec": "It unpacks like a named tuple, but is a ul.ActionSpec",
    r"base_env:BehaviorMapping\.__(getitem|iter|len)__": "They are dict's",
    r"environment:UnityEnvironment\.step": "ML-Agents' timer hides that it takes no arguments",
    r".*UnityToGymWrapper\.np_random": "Gym's own generator, which no Unity game draws from",
    r".*Env\.side_channel": "A script keeps the channels that it passed in",
}


def explained(names, reasons):
    """Fails on a name without a reason, and on a reason that is no longer needed."""
    assert [name for name in names if not any(re.fullmatch(pattern, name) for pattern in reasons)] == []
    assert [pattern for pattern in reasons if not any(re.fullmatch(pattern, name) for name in names)] == []


def takes_the_same_calls(ours, theirs):
    """Ours may have more defaults, and more parameters at the end if those have defaults."""
    same = all(our in (their, f"{their}=None") for our, their in zip(ours, theirs, strict=False))
    return same and len(ours) >= len(theirs) and all("=" in extra for extra in ours[len(theirs) :])


def agrees(ours, theirs):
    if ours and theirs and "parameters" in ours and "parameters" in theirs:
        return takes_the_same_calls(ours["parameters"], theirs["parameters"])
    return theirs is None or ours == theirs


@pytest.mark.slow
def test_the_names_values_and_parameters_are_those_of_mlagents_envs(peer, tmp_path):
    modules = public_names.modules_of("unitylab.compat")
    listing = """
import json
every = modules_of("mlagents_envs")
print(json.dumps([every, names_of("mlagents_envs", [name for name in every if name in sys.argv])]))
"""
    script = Path(public_names.__file__).read_text(encoding="utf-8") + OFFLINE + listing
    their_modules, theirs = json.loads(run_in_peer(peer, script, *modules, cwd=tmp_path).splitlines()[-1])
    ours = public_names.names_of("unitylab.compat", set(modules) & set(their_modules))

    assert len(theirs) > 300
    differing = [name for name, facts in theirs.items() if name not in ours or not agrees(ours[name], facts)]
    explained(differing, DIFFERENCES)
    explained(set(their_modules) - set(modules), ABSENT_MODULES)


def test_the_enums_name_the_numbers_that_are_sent():
    engine, parameters = EngineConfigurationChannel(), EnvironmentParametersChannel()
    engine.set_configuration_parameters(8, 8, 1, 2.0, 30, 60)
    assert [IncomingMessage(body).read_int32() for body in engine.message_queue] == [
        *engine.ConfigurationType
    ]
    parameters.set_float_parameter("a", 1)
    parameters.set_uniform_sampler_parameters("a", 0, 1, 7)
    parameters.set_gaussian_sampler_parameters("a", 0, 1, 7)
    parameters.set_multirangeuniform_sampler_parameters("a", [(0, 1)], 7)
    constant, *samplers = map(IncomingMessage, parameters.message_queue)
    kinds = parameters.EnvironmentDataTypes
    assert (constant.read_string(), constant.read_int32()) == ("a", kinds.FLOAT)
    for message, kind in zip(samplers, parameters.SamplerTypes, strict=True):
        assert message.read_string() == "a"
        assert [message.read_int32() for _ in range(3)] == [kinds.SAMPLER, 7, kind]


def test_values_go_by_ml_agents_keywords():
    message = OutgoingMessage()
    message.write_bool(b=True)
    message.write_int32(i=3)
    message.write_float32(f=0.5)
    message.write_float32_list(float_list=[1.5])
    message.write_string(s="go")
    read = IncomingMessage(message.buffer)
    assert [read.read_bool(), read.read_int32(), read.read_float32()] == [True, 3, 0.5]
    assert [read.read_float32_list(), read.read_string()] == [[1.5], "go"]
    assert BehaviorMapping(specs={"a": 1}) == {"a": 1} and ActionTuple().discrete_dtype is np.int32


def test_a_flattener_counts_with_the_last_branch_fastest():
    pytest.importorskip("gymnasium")
    from unitylab.compat.envs.unity_gym_env import ActionFlattener

    flattener = ActionFlattener([2, 3])
    assert flattener.action_space.n == 6
    assert [flattener.lookup_action(action) for action in (0, 1, 3, 5)] == [[0, 0], [0, 1], [1, 0], [1, 2]]


def test_a_registry_takes_an_entry_of_ones_own():
    from unitylab.compat.registry.base_registry_entry import BaseRegistryEntry
    from unitylab.compat.registry.unity_env_registry import UnityEnvRegistry, default_registry

    class Mine(BaseRegistryEntry):
        def make(self, **kwargs):
            return kwargs

    registry = UnityEnvRegistry()
    registry.register(Mine("Mine", 2.0, "A game"))
    assert (registry["Mine"].expected_reward, registry["Mine"].make(seed=1)) == (2.0, {"seed": 1})
    assert isinstance(default_registry["Basic"], BaseRegistryEntry)


def test_debugging_shows_where_a_line_was_logged(capsys):
    logger = logging_util.get_logger("a script that is being debugged")
    logging_util.set_log_level(logging.DEBUG)
    logger.debug("here")
    logging_util.set_log_level(logging.NOTSET)
    logger.warning("there")
    expected = r"[\d-]+ [\d:]+ DEBUG \[test_public_names.py:\d+\] here\n\[WARNING\] there\n"
    assert re.fullmatch(expected, capsys.readouterr().out)
