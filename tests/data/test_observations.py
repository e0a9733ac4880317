"""Sensors by name, wherever observations are handed out."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unitylab as ul
from tests.support.mocks import Dial, Replay, Staggered
from tests.support.training import SMALL


def assert_named(obs, names=("dial", "camera")):
    assert len(obs) == len(names)
    assert all(obs[name] is obs[position] for position, name in enumerate(names))


def steps_with(*names):
    spec = ul.BehaviorSpec([ul.ObservationSpec((1,), name=name) for name in names], ul.ActionSpec(1))
    decisions = ul.DecisionSteps([[[position]] for position in range(len(names))], [0], [0])
    assert len(decisions.obs) == len(names)  # a simulator may look at its own report
    return Replay(spec, [(decisions, ul.TerminalSteps.empty(spec))]).reset()


def test_steps_of_a_scene():
    env = ul.open(Dial)
    assert_named(env.steps.terminals.obs)  # nobody has ended yet
    steps = env.step(ul.ActionTuple(np.zeros((3, 2)), [1, 2, 1]))
    for rows in (steps.decisions, steps.terminals, pickle.loads(pickle.dumps(steps.terminals))):
        assert_named(rows.obs)
        assert_named(rows[1].obs)
    assert steps.terminals.obs["camera"].max() == np.float32(0.2)


def test_steps_of_a_gymnasium_task():
    pytest.importorskip("gymnasium")
    with ul.open("gymnasium:Blackjack-v1", agents=2) as env:
        steps = env.step([0, 0])
        for obs in (steps.decisions.obs, steps.terminals.obs, ul.rollout(env, episodes=1)[0].obs):
            assert_named(obs, ("0", "1", "2"))


def test_episodes_keep_their_names(tmp_path):
    played = ul.rollout(ul.open(Dial), "idle", episodes=3)
    ul.save_demo(played, tmp_path / "dial.demo")
    for episodes in (played, ul.load_demo(tmp_path / "dial.demo")):
        rescored = episodes.rescore(lambda t: t.next_obs["dial"][:, 0] + t.obs["dial"][:, 0])
        dial = episodes[0].obs["dial"][:, 0]
        assert rescored[0].rewards == pytest.approx(dial[1:] + dial[:-1])
        for episode in (episodes[0][1:3], (episodes[:1] + episodes.trim(1))[-1], rescored[1]):
            assert_named(episode.obs)
    loaded = ul.load_demo(tmp_path / "dial.demo")
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        assert_named(pickle.loads(pickle.dumps(loaded, protocol))[0].obs)
        assert_named(pickle.loads(pickle.dumps(played[0].obs, protocol)))


def test_regrouped_episodes_take_the_new_names():
    played = ul.rollout(ul.open(Dial), episodes=1)
    spec = ul.BehaviorSpec([ul.ObservationSpec((1,), name="knob")], Dial.spec.action_spec)
    assert_named(played.regroup(lambda obs: [obs["dial"]], spec)[0].obs, ["knob"])
    with pytest.raises(ul.UnityLabError, match="have no names"):
        played.regroup(lambda obs: obs[::-1])[0].obs["dial"]


def test_a_reward_function_has_names_when_agents_take_turns():
    env = Staggered()
    env.set_reward(lambda t: t.next_obs["state"][:, 1] - t.obs["state"][:, 1])
    episodes = ul.rollout(env, episodes=6)
    assert episodes.returns.tolist() == episodes.lengths.tolist()


class Reads(ul.RewardSignal):
    batches = 0

    def reward(self, batch):
        self.update(batch)
        return batch.reward

    def update(self, batch):
        assert_named(batch.obs, ["state"])
        assert_named(batch.next_obs, ["state"])
        self.batches += 1


@pytest.mark.parametrize(
    ("learner", "options"),
    [("PPO", SMALL), ("SAC", {"network": ul.Network(8), "batch_size": 8, "buffer_init_steps": 0})],
)
def test_signals_have_names(learner, options):
    env, signal = Staggered(), Reads()
    env.reset()
    getattr(ul, learner)(env, rewards=[signal], **options).train(300)
    assert signal.batches > 1


def test_a_replay_buffer_has_names_after_a_save(tmp_path):
    env = Staggered()
    env.reset()
    model = ul.SAC(env, network=ul.Network(8), batch_size=8, buffer_init_steps=0, save_replay_buffer=True)
    model.train(300)
    model.save(tmp_path / "sac.ul")
    loaded = ul.load(tmp_path / "sac.ul", env)
    loaded.rewards = [signal := Reads()]
    env.set_reward(lambda t: t.obs["state"][:, 0])
    loaded.train(300)
    assert signal.batches > 1


def test_it_is_still_a_list():
    obs = steps_with("a", "b", "c").decisions.obs
    a, b, c = obs
    assert isinstance(obs, list) and obs == [a, b, c] and repr(obs) == repr([a, b, c])
    assert obs[-1] is c and obs[np.int64(1)] is b and [a, *obs] == [a] + obs  # noqa: RUF005
    assert np.concatenate(obs, axis=1).tolist() == [[0, 1, 2]]
    assert_named(obs[:0:-1], "cb")
    for twin in (obs.copy(), copy.copy(obs), copy.deepcopy(obs)):
        assert_named(twin, "abc")
    assert "a" in obs and "z" not in obs and a in obs
    obs["a"] = c
    assert obs[0] is c
    with pytest.raises(IndexError):
        obs[3]


CHANGES = [
    list.copy,
    lambda obs: obs.append(np.array([[9]])),
    lambda obs: obs.insert(0, np.array([[9]])),
    lambda obs: obs and obs.pop(0),
    lambda obs: obs and obs.remove(obs[0]),
    lambda obs: obs.reverse(),
    lambda obs: obs.clear(),
    lambda obs: obs.sort(key=lambda values: -values.item()),
    lambda obs: obs.__delitem__(slice(1)),
    lambda obs: obs.__setitem__(slice(None), obs[::-1]),
]


@given(st.lists(st.sampled_from(CHANGES), max_size=4), st.slices(5))
def test_a_name_never_leads_to_another_sensor(changes, part):
    obs = steps_with("a", "b", "c").decisions.obs
    assert_named(obs, "abc")
    for change in changes:
        change(obs)
    for changed in (obs, obs[part]):
        assert all(changed[name].item() == value for value, name in enumerate("abc") if name in changed)


@pytest.mark.parametrize(
    ("names", "asked", "message"),
    [
        (("Rays", "Camera"), "camera", "Unknown sensor 'camera'. Did you mean 'Camera'.*from: Rays, Camera"),
        (
            ("Rays", "Eye", "Rays"),
            "Rays",
            r"ambiguous: it is at positions 0, 2. Use a position, as in obs\[0\]",
        ),
        (("", ""), "", "have no names. Use a position"),
    ],
)
def test_a_name_that_is_no_one_sensor(names, asked, message):
    with pytest.raises(ul.UnityLabError, match=message):
        steps_with(*names).decisions.obs[asked]
