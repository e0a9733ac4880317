"""A script for mlagents_envs. Its argument is JSON: the path of each build, by name.

It prints plain numbers and digests, since two versions of numpy show the same array differently.
"""

import json
import socket
import sys
import uuid
import zlib

import numpy as np
from mlagents_envs import exception
from mlagents_envs.base_env import ActionSpec, DecisionSteps, TerminalSteps
from mlagents_envs.environment import ActionTuple, BaseEnv, UnityEnvironment
from mlagents_envs.envs.unity_aec_env import UnityAECEnv
from mlagents_envs.envs.unity_gym_env import UnityGymException, UnityToGymWrapper
from mlagents_envs.envs.unity_parallel_env import UnityParallelEnv
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfig, EngineConfigurationChannel
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.float_properties_channel import FloatPropertiesChannel
from mlagents_envs.side_channel.raw_bytes_channel import RawBytesChannel
from mlagents_envs.side_channel.side_channel import IncomingMessage, OutgoingMessage, SideChannel
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel

BUILDS = json.loads(sys.argv[1])
CAUGHT = [value for name, value in sorted(vars(exception).items()) if name.endswith("Exception")]
CAUGHT += [UnityGymException, KeyError, IndexError, RuntimeError]
np.random.seed(0)  # noqa: NPY002


def plain(value):
    if isinstance(value, np.ndarray):
        content = value.tolist() if value.size < 100 else zlib.crc32(value.tobytes())
        return f"{value.dtype}{value.shape} {content}"
    if isinstance(value, DecisionSteps | TerminalSteps):
        return type(value).__name__, plain(dict(value.items()))
    if isinstance(value, dict):
        return sorted((plain(key), plain(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def show(*values):
    print(">", *plain(values), flush=True)


def attempt(label, call, *arguments, **options):
    try:
        call(*arguments, **options)
    except Exception as error:
        show(label, "raises", [kind.__name__ for kind in CAUGHT if isinstance(error, kind)])
    else:
        show(label, "works")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def launch(name, **options):
    show("build", name)
    return UnityEnvironment(BUILDS[name], base_port=free_port(), **{"no_graphics": True, **options})


def show_specs(env):
    for name, spec in env.behavior_specs.items():
        sensors, acts = spec
        print(">", name, spec, acts, [sensor.shape for sensor in sensors], tuple(acts), flush=True)
        show(acts.is_continuous(), acts.is_discrete(), acts.discrete_size, acts.empty_action(2).discrete)
        show(DecisionSteps.empty(spec).obs, TerminalSteps.empty(spec).interrupted)


def show_steps(env):
    for name in env.behavior_specs:
        decisions, terminals = env.get_steps(name)
        show(name, decisions.action_mask, terminals.interrupted, decisions, terminals)
        for rows in (decisions, terminals):
            show(len(rows), list(rows), 1 in rows, rows.agent_id_to_index, list(rows.group_id))
            show(rows.obs, rows.reward, rows.agent_id, rows.group_reward)
            show([(str(row.reward), row._fields) for row in rows.values()][:1])


def play(env, steps):
    """In turn: random actions that ignore masks, wide noise, one agent alone, and nothing."""
    for step in range(steps):
        for name, spec in env.behavior_specs.items():
            decisions, _ = env.get_steps(name)
            action = spec.action_spec.random_action(len(decisions))
            if step % 4 == 1:
                noisy = ActionTuple()
                noisy.add_continuous(np.random.normal(0, 2, action.continuous.shape))  # noqa: NPY002
                noisy.add_discrete(action.discrete + 0.5)
                action = noisy
            if step % 4 < 2:
                env.set_actions(name, action)
            if step % 4 in (1, 2) and len(decisions):
                env.set_action_for_agent(name, decisions.agent_id[-1], spec.action_spec.random_action(1))
        show("step", env.step())
        show_steps(env)


def scenes():
    engine, parameters = EngineConfigurationChannel(), EnvironmentParametersChannel()
    env = launch("3DBall", seed=3, side_channels=[engine, parameters])
    show(isinstance(env, BaseEnv), len(env.behavior_specs))
    engine.set_configuration(EngineConfig.default_config())
    parameters.set_float_parameter("gravity", 20.0)  # after connecting, and in time for the first episode
    show(env.reset())
    show_specs(env)
    play(env, 40)
    parameters.set_uniform_sampler_parameters("gravity", 2.0, 5.0, 1)
    env.reset()
    play(env, 4)
    env.close()

    env = launch("GridWorld", seed=1)
    env.step()
    show_specs(env)
    play(env, 24)
    env.close()


class Notes(SideChannel):
    def __init__(self):
        super().__init__(uuid.UUID(int=2))

    def on_message_received(self, msg: IncomingMessage):
        show(msg.read_string(), msg.read_bool(), msg.read_int32(), msg.read_float32())
        show(msg.read_float32_list(), msg.read_int32(7), msg.read_string("none"))

    def send(self):
        message = OutgoingMessage()
        message.write_string("note")
        message.write_bool(True)
        message.write_int32(-4)
        message.write_float32(0.1)
        message.write_float32_list([1.5, 2])
        self.queue_message_to_send(message)


def several_behaviors():
    engine, parameters, stats = (
        EngineConfigurationChannel(),
        EnvironmentParametersChannel(),
        StatsSideChannel(),
    )
    properties, raw, notes = FloatPropertiesChannel(), RawBytesChannel(uuid.UUID(int=1)), Notes()
    env = launch(
        "crowd", seed=5, num_areas=2, side_channels=[engine, parameters, stats, properties, raw, notes]
    )
    engine.set_configuration_parameters(width=64, height=48, time_scale=50.0)
    parameters.set_gaussian_sampler_parameters("level", 1.0, 2.0, 7)
    parameters.set_multirangeuniform_sampler_parameters("other", [(0, 1), (4, 6)], 8)
    properties.set_property("speed", 0.25)
    env.reset()
    show_specs(env)
    raw.send_raw_data(b"\x00\xffraw")
    notes.send()
    play(env, 16)
    show_specs(env)
    show(
        properties.get_property("twice speed"),
        properties.get_property("absent"),
        properties.list_properties(),
    )
    show(properties.get_property_dict_copy(), raw.get_and_clear_received_messages(), raw.channel_id)
    print(
        ">",
        stats.get_and_reset_stats(),
        stats.get_and_reset_stats(),
        EngineConfig.default_config(),
        flush=True,
    )
    attempt("width alone", engine.set_configuration_parameters, width=3)
    attempt("mail for the engine", engine.on_message_received, IncomingMessage(b""))
    env.close()


def mistakes():
    key, row = "Game?team=0", ActionSpec.create_continuous(2).empty_action(1)
    env = launch("plain")
    attempt("steps before a reset", env.get_steps, key)
    env.reset()
    attempt("unknown behaviour", env.get_steps, "Game")
    attempt("unknown spec", env.behavior_specs.__getitem__, "Game")
    attempt("unknown agent", env.get_steps(key)[0].__getitem__, 9)
    attempt("too few rows", env.set_actions, key, row)
    attempt("flat actions", env.set_actions, key, ActionTuple(np.zeros(6)))
    attempt("wrong kind", env.set_actions, key, ActionTuple(discrete=np.zeros((3, 2))))
    attempt("not deciding", env.set_action_for_agent, key, 9, row)
    attempt("several agents in Gym", UnityToGymWrapper, env)
    env.close()
    for method in ("close", "step", "reset"):
        attempt(f"{method} when closed", getattr(env, method))

    attempt("no such build", UnityEnvironment, "absent/Game", base_port=free_port())
    attempt("a second Editor", UnityEnvironment, worker_id=1, base_port=free_port())
    attempt("no Editor", UnityEnvironment, base_port=free_port(), timeout_wait=1)
    attempt("one id twice", launch, "plain", side_channels=[Notes(), Notes()])
    with socket.create_server(("127.0.0.1", 0)) as taken:
        attempt("port taken", UnityEnvironment, BUILDS["plain"], 2, taken.getsockname()[1] - 2)
    for fault in ("quit_at", "exit_at", "nan_at", "nan_reward_at", "wrong_shape_at"):
        env = launch(fault, timeout_wait=10)
        env.reset()
        attempt("step", env.step)
        env.close()


def wrappers():
    env = launch("single", no_graphics=False)
    for options in ({"flatten_branched": True, "uint8_visual": True}, {"allow_multiple_obs": True}):
        gym = UnityToGymWrapper(env, **options)
        show(str(gym.observation_space), str(gym.action_space), gym.name, gym.reset())
        action = 4 if "flatten_branched" in options else [1, 2]
        show(gym.step(action), gym.step(action), gym.render())
        attempt("step after the end", gym.step, action)
    gym.close()

    env = launch("team")
    zoo = UnityParallelEnv(env)
    show(zoo.reset(), zoo.agents, zoo.possible_agents, zoo.num_agents)
    show([(str(zoo.observation_space(agent)), str(zoo.action_space(agent))) for agent in zoo.agents])
    for step in range(4):
        show(zoo.step(dict.fromkeys(zoo.agents, step % 2)), zoo.agents)
    turns = UnityAECEnv(env)
    turns.reset()
    for agent in turns.agent_iter(9):
        observation, reward, done, info = turns.last()
        show(agent, observation, float(reward), done, info, turns.agents, turns.dones)
        turns.step(None if done else 1)
    turns.close()


for part in (scenes, several_behaviors, mistakes, wrappers):
    part()
