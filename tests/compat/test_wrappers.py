import numpy as np
import pytest

from unitylab.compat.envs.unity_aec_env import UnityAECEnv
from unitylab.compat.envs.unity_gym_env import UnityGymException, UnityToGymWrapper
from unitylab.compat.envs.unity_parallel_env import UnityParallelEnv
from unitylab.compat.exception import UnityActionException
from unitylab.compat.registry import default_registry

FIRST, SECOND = "Game?team=0?agent_id=0", "Game?team=0?agent_id=1"
EPISODE = 1  # its place in the strict player's first sensor


def test_gym_runs_a_scene_of_one_agent_to_its_end():
    with pytest.raises(UnityGymException, match=r"make\(agents=1\)"):
        UnityToGymWrapper(default_registry["3DBall"].make())
    with UnityToGymWrapper(default_registry["3DBall"].make(agents=1), action_space_seed=0) as gym:
        done = False
        while not done:
            observation, reward, done, _ = gym.step(gym.action_space.sample())
            assert observation in gym.observation_space
    assert reward == -1


def test_parallel_keeps_an_ending_that_shares_a_step_with_the_restart(build, launch):
    env = UnityParallelEnv(launch(build(agents=2, branches=[2], finish_after=[2], start_reward=0.25)))
    env.reset()
    action = ([0.5, 2.0], [1])
    env.step(dict.fromkeys(env.agents, action))
    observations, rewards, dones, infos = env.step(dict.fromkeys(env.agents, action))
    assert dones == {FIRST: True, SECOND: False}
    assert env.agents == [FIRST, SECOND]
    body, cue = infos[FIRST]["terminal_observation"]
    assert (body[EPISODE], body[4:].tolist()) == (0, [0.5, 2, 1])
    assert rewards[FIRST] == 1 - abs(0.5 - cue[0]) / 2
    assert observations[FIRST]["observation"][0][EPISODE] == 1
    for actions in ({"nobody": action}, {FIRST: ([0, 0], [2])}, {FIRST: ([0], [1])}):
        with pytest.raises(UnityActionException):
            env.step(actions)


def test_aec_gives_an_ending_a_turn_before_the_restart(build, launch):
    env = UnityAECEnv(launch(build(agents=2, finish_after=[1])))
    env.reset()
    turns = []
    for agent in env.agent_iter(5):
        observation, _, done, _ = env.last()
        turns.append((agent, done, observation[0][EPISODE]))
        env.step(None if done else np.zeros(2))
    assert turns == [
        (FIRST, False, 0),
        (SECOND, False, 0),
        (FIRST, True, 0),
        (FIRST, False, 1),
        (SECOND, False, 0),
    ]
