"""The single, vector and Stable-Baselines3 adapters, which share their bookkeeping."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers

import unitylab as ul
from tests.cli.helpers import Mirror, write_build
from tests.support.mocks import Dial, Replay, Slow, Staggered
from tests.support.players import Build
from unitylab.adapters import to_gymnasium, to_sb3, to_vector_env

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*Box observation space m", "ignore:A masked option", "ignore:Unity takes its seed"
)


@pytest.mark.parametrize("source", ["3DBall", "Basic", "GridWorld", Dial, Mirror, "gymnasium:Pendulum-v1"])
def test_gymnasium_accepts_the_single_adapter(source):
    check_env(to_gymnasium(ul.open(source, agents=1)), skip_render_check=True)


@pytest.mark.parametrize("source", ["Basic", Dial])
def test_the_single_adapter_plays_the_episode_that_a_rollout_does(source):
    env = ul.open(source, agents=1)
    (episode,) = ul.rollout(env, episodes=1, seed=3)
    adapter = to_gymnasium(env)
    adapter.reset(seed=3)
    for t in range(len(episode)):
        action = episode.actions.discrete[t, 0]
        if source is Dial:
            action = {"continuous": episode.actions.continuous[t], "discrete": action}
        seen, reward, *flags, _ = adapter.step(action)
        assert np.array_equal(seen["dial"] if source is Dial else seen, episode.obs[0][t + 1])
        assert reward == episode.rewards[t]
    assert flags == [episode.terminated, episode.interrupted]
    with pytest.raises(ul.UnityLabError, match="has ended. Call reset"):
        adapter.step(action)


def test_the_single_adapter_refuses_a_crowd():
    with pytest.raises(ul.UnityLabError, match="has 12.*agents=1.*to_vector_env"):
        to_gymnasium(ul.open("3DBall"))


@pytest.mark.parametrize("kind", [Staggered, Slow])
@pytest.mark.parametrize("fresh_ids", [False, True])
def test_slots_hold_through_shuffled_rows_new_ids_and_steps_with_only_endings(kind, fresh_ids):
    lengths = np.array([2, 3, 4, 6])
    adapter = to_vector_env(kind((3,) * 4, lengths.tolist(), fresh_ids=fresh_ids))
    seen, _ = adapter.reset(seed=0)
    for _ in range(30):
        before = seen
        seen, reward, terminated, truncated, info = adapter.step(before[:, :1])
        assert np.allclose(reward, 1)  # so each action reached the agent that saw its target
        assert np.array_equal(terminated, before[:, 1] + 1 == lengths[before[:, 2].astype(int)])
        assert not truncated.any()
        assert np.array_equal(seen[~terminated, 1:], before[~terminated, 1:] + (1, 0))
        assert not seen[terminated, 1].any()
        for slot in terminated.nonzero()[0]:
            assert np.array_equal(info["final_obs"][slot], before[slot] + (0, 1, 0))
        assert np.array_equal(info.get("_final_obs", np.zeros(4, bool)), terminated)


@pytest.mark.parametrize("options", [{}, {"fresh_ids": True, "stillborn": True, "start_reward": 5.0}])
def test_a_player_fits_and_keeps_its_truncations(options, tmp_path, request):
    game = Build(tmp_path / "build", period=5, max_step=17, finish_after=[0, 11], **options)
    request.addfinalizer(game.finish)
    adapter = to_vector_env(game.open())
    seen, _ = adapter.reset()
    endings = set()
    for _ in range(20):
        seen, _, terminated, truncated, info = adapter.step(np.tile(seen["Cue"], 2))
        assert seen in adapter.observation_space
        for slot in (terminated | truncated).nonzero()[0]:
            endings.add((info["final_obs"][slot]["body"][2], truncated[slot]))
    assert endings == {(17, True), (11, False)}


@pytest.mark.slow
def test_a_scene_gives_the_same_steps_through_a_player(tmp_path):
    with ul.open(write_build(tmp_path, "Basic", "--agents", "3"), graphics="none") as player:
        adapters = [to_vector_env(env) for env in (player, ul.open("Basic", agents=3))]
        for adapter in adapters:
            adapter.reset()
        for _ in range(20):
            first, second = (adapter.step([0, 1, 2])[:4] for adapter in adapters)
            assert all(map(np.array_equal, first, second))


def replay(*steps):
    """Each step lists the ids that decide and those that end."""

    def batches(deciding, ended):
        decisions = ul.DecisionSteps([np.zeros((len(deciding), 3))], np.zeros(len(deciding)), deciding)
        nothing = np.zeros(len(ended))
        return decisions, ul.TerminalSteps([np.zeros((len(ended), 3))], nothing, nothing, ended)

    return Replay(Staggered.spec, [batches(*step) for step in steps])


@pytest.mark.parametrize(
    "second", [([0], []), ([0], [1]), ([0, 1, 2], []), ([2, 3], [])], ids=["late", "gone", "new", "in turn"]
)
@pytest.mark.parametrize("adapt", [to_vector_env, to_sb3])
def test_agents_that_do_not_fit_are_sent_to_pettingzoo(adapt, second):
    adapter = adapt(replay(([0, 1], []), second))
    adapter.reset()
    with pytest.raises(ul.UnityLabError, match="fixed slots.*PettingZoo"):
        adapter.step(np.zeros((2, 1)))


def test_waiting_for_agents_that_have_left_comes_to_an_end(monkeypatch):
    monkeypatch.setattr("unitylab.adapters.session.MOST_IDLE_STEPS", 50)
    adapter = to_vector_env(replay(([0], []), ([], [0])))
    adapter.reset()
    with pytest.raises(ul.UnityLabError, match="in 50 steps"):
        adapter.step([0])


def test_gymnasiums_statistics_agree_with_the_environments():
    env = ul.open("3DBall", agents=4)
    adapter = wrappers.RecordEpisodeStatistics(to_vector_env(env))
    assert adapter.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
    adapter.reset(seed=0)
    counted = 0
    for _ in range(80):
        *_, infos = adapter.step(np.ones((4, 2)))
        ended, has_final = (infos.get(name, [False] * 4) for name in ("_episode", "_final_obs"))
        for row, agent in enumerate(env.agents):
            assert ended[row] == has_final[row] == bool(agent.just_ended)
            if ended[row] and not agent.episode > 1:
                assert infos["episode"]["r"][row] == pytest.approx(agent.last_return, abs=1e-5)
                counted += 1
    assert counted == 4


def test_next_step_mode_shows_the_ending_and_then_a_start():
    env = Staggered((1, 1), (3, 4))
    adapter = to_vector_env(env, autoreset_mode=AutoresetMode.NEXT_STEP)
    adapter.reset()
    steps = [adapter.step(np.ones((2, 1))) for _ in range(6)]
    assert [seen[0, 1] for seen, *_ in steps] == [1, 2, 3, 1, 2, 3]
    assert [terminated[0] for _, _, terminated, *_ in steps] == [0, 0, 1, 0, 0, 1]
    assert steps[3][1][0] == 0
    assert sorted(env.received[3]["Mock?team=0"].continuous[:, 0]) == [0, 1]
    wrapped = wrappers.NormalizeReward(wrappers.NormalizeObservation(adapter))
    wrapped.reset()
    assert wrapped.step(np.ones((2, 1)))[0].shape == (2, 3)


def test_actions_are_clipped_and_masked_options_replaced():
    adapter = to_vector_env(ul.open(Mirror, agents=2))
    _, info = adapter.reset()
    assert info["action_mask"].tolist() == [[1, 0, 1, 1, 1]] * 2
    actions = {"continuous": np.array([[7, -7], [0.5, 0]]), "discrete": np.array([[1, 1], [2, 0]], np.int32)}
    with pytest.warns(UserWarning, match="masked option"):
        seen, *_ = adapter.step(actions)
    assert seen["last action"].tolist() == [[1, -1, 0, 1], [0.5, 0, 2, 0]]
    assert (actions["continuous"][0, 0], actions["discrete"][0, 0]) == (7, 1)
    assert (seen["camera"].shape, seen["camera"].dtype) == ((2, 5, 7, 3), np.uint8)


@pytest.mark.parametrize("actions", [np.zeros((2, 3)), np.zeros(2), np.full((3, 2), np.nan), "left"])
def test_refused_actions_leave_the_step_open(actions):
    adapter = to_vector_env(ul.open("3DBall", agents=3))
    adapter.reset()
    with pytest.raises(ul.UnityLabError):
        adapter.step(actions)
    assert adapter.step(np.zeros((3, 2)))[1].shape == (3,)


def test_other_behaviours_idle():
    env = Staggered((1,), (None,), behaviors=("A?team=0", "B?team=1"))
    with pytest.raises(ul.UnityLabError, match="name the one"):
        to_gymnasium(env)
    adapter = to_gymnasium(env, "B")
    adapter.reset()
    adapter.step([0.5])
    assert [sent.continuous.item() for sent in env.received[-1].values()] == [0, 0.5]


def test_the_environment_stays_the_users():
    env = ul.open(Dial)
    adapter = to_vector_env(env)
    with pytest.raises(ul.UnityLabError, match="before its first step"):
        adapter.step(adapter.action_space.sample())
    with pytest.warns(UserWarning, match="Ignored.*speed"):
        adapter.reset(options={"speed": 3})
    adapter.reset(options={"config": {"speed": 2}})
    assert env.parameters == {"speed": 2}
    env.step()
    with pytest.raises(ul.UnityLabError, match="something else moved it"):
        adapter.step(adapter.action_space.sample())
    adapter.close()
    assert not env.closed


def test_sb3_is_told_of_final_observations_and_time_limits():
    env = ul.open("gymnasium:CartPole-v1", agents=2, max_episode_steps=12)
    adapter = to_sb3(env)
    adapter.seed(1)
    first = adapter.reset()
    assert np.array_equal(first, env.reset(seed=1).decisions.obs[0])
    adapter.reset()
    limits = {}
    for t in range(12):
        _, _, dones, infos = adapter.step(np.array([t % 2, 1]))
        for slot in dones.nonzero()[0]:
            assert np.array_equal(infos[slot]["terminal_observation"], env.steps.terminals[slot].obs[0])
            limits[slot] = infos[slot]["TimeLimit.truncated"]
    assert limits == {0: True, 1: False}
    assert np.stack(adapter.env_method("action_masks")).shape == (2, 2)
    assert adapter.action_space == gymnasium.spaces.Discrete(2)


def test_sb3_is_refused_mixed_actions():
    with pytest.raises(ul.UnityLabError, match="only one kind"):
        to_sb3(ul.open(Dial))


@pytest.mark.slow
def test_sb3_learns_3dball():
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import VecNormalize

    env = ul.open("3DBall", agents=64)
    adapter = VecNormalize(to_sb3(env), gamma=0.9)
    settings = {"n_steps": 32, "batch_size": 512, "n_epochs": 5, "gamma": 0.95, "learning_rate": 3e-3}
    model = PPO("MlpPolicy", adapter, **settings, policy_kwargs={"log_std_init": -1}, seed=0, device="cpu")

    def policy(decisions):
        return model.predict(adapter.normalize_obs(decisions.obs[0]), deterministic=True)[0]

    assert ul.rollout(ul.open("3DBall"), policy).mean_return < 10
    model.learn(50_000)
    assert ul.rollout(env, policy, episodes=32, seed=0).mean_return > 90


def test_each_function_names_its_missing_extra():
    code = """
import sys
sys.modules.update(gymnasium=None, pettingzoo=None, stable_baselines3=None)
import unitylab as ul, unitylab.adapters as adapters
for use in [*(getattr(adapters, name) for name in adapters.__all__), ul.open]:
    try:
        use("gymnasium:CartPole-v1")
    except ul.UnityLabError as error:
        print(str(error).split("pip install ")[1])
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert printed == ["gymnasium", "pettingzoo", "stable_baselines3", "gymnasium", "gymnasium"]
