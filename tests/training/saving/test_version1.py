"""Every release must open the files in version1/. If this fails, migrate them in saving/migration.py."""

import json
from pathlib import Path

import numpy as np
import pytest

import unitylab as ul
from tests.support.puzzles import drift
from tests.support.training import same_weights, weights
from unitylab.data.episodes import trajectories_of

FOLDER = Path(__file__).with_name("version1")


def scene_for(name):
    return drift(camera=name not in ("sac", "bc"), side=2)


def exam(model, name):
    """Two episodes whose observations are fixed."""

    class Exam(scene_for(name)):
        def reset(self, agents):
            self.place[agents] = np.array([[-0.9, 0.4], [0.7, -0.2]])[agents]

        def step(self, actions):
            self.place = -0.8 * self.place[:, ::-1]
            return {}, False

    return ul.rollout(ul.open(Exam, agents=2), model, episodes=2, deterministic=True)


def actions_of(model, name):
    episodes = exam(model, name)
    return np.concatenate([np.hstack([one.actions.continuous, one.actions.discrete]) for one in episodes])


@pytest.mark.parametrize("name", ["ppo", "sac", "bc"])
def test_it_opens_acts_as_it_did_and_trains_on(name):
    model, untouched = (ul.load(FOLDER / f"{name}.ul", ul.open(scene_for(name))) for _ in range(2))
    expected = json.loads((FOLDER / "actions.json").read_text(encoding="utf-8"))[name]
    assert actions_of(model, name) == pytest.approx(np.array(expected), abs=1e-4)
    model.train(1024)
    assert len(model.history) > len(untouched.history) > 0
    assert not same_weights(model, untouched)
    assert weights(model).isfinite().all()


@pytest.mark.parametrize("name", ["ppo_everything", "sac_everything"])
def test_a_camera_memory_every_signal_cloning_and_lessons_open_whole(name):
    """everything.json holds what 0.1.0 itself made of the exam."""
    expected = json.loads((FOLDER / "everything.json").read_text(encoding="utf-8"))[name]
    model = ul.load(FOLDER / f"{name}.ul", ul.open(scene_for(name), agents=8))
    assert (model.steps, len(model.history)) == (expected["steps"], expected["updates"])
    assert actions_of(model, name) == pytest.approx(np.array(expected["actions"]), abs=1e-4)
    runs = trajectories_of(exam(model, name)[:1])
    prediction = model.predict_along(runs.frames, runs.transitions())
    for signal in ["extrinsic", "gail", "curiosity", "rnd"]:
        assert prediction.values[signal] == pytest.approx(expected["values"][signal], abs=1e-4)
        assert prediction.rewards[signal] == pytest.approx(expected["rewards"][signal], abs=1e-4)

    with pytest.warns(ul.UnityLabWarning, match=r"trained under the reward \(near × 2.5\),"):
        model.train(600)
    assert model.history[-1]["lesson/wind"] == 1
    assert model.history[-1]["loss/cloning"] > 0
    assert model.history[-1]["mean_return"] == pytest.approx(2.5 * model.history[-1]["original_return"], 1e-3)


def test_a_reward_function_is_asked_for_again():
    model = ul.load(FOLDER / "function.ul", ul.open(drift()))
    with pytest.raises(ul.UnityLabError, match="doubled.*set_reward"):
        model.train(64)


def test_the_other_parts_are_there():
    ppo, sac = ul.load(FOLDER / "ppo.ul"), ul.load(FOLDER / "sac.ul")
    assert ppo.rewards.names == ["extrinsic", "gail", "curiosity", "rnd"]
    assert len(ppo.cloning.demos) == len(ppo.rewards["gail"].demos) == 2
    assert ppo.curriculum.config == {"wind": ul.Uniform(-0.1, 0.1)}
    assert len(sac.replay) > 100


def test_settings_and_figures_keep_their_meaning():
    ppo = ul.load(FOLDER / "ppo.ul")
    gail = ppo.rewards["gail"]
    assert gail.sign in ("positive", "negative")
    assert (gail.gradient_penalty, gail.held_out, ppo.cloning.settings.held_out) == (2, 0, 0)
    assert [ppo.rewards[name].network.normalize for name in ("gail", "curiosity", "rnd")] == [
        False,
        False,
        True,
    ]
    assert ppo.history["ended_return"].tolist() == ppo.history["mean_return"].tolist()


class Team(ul.Environment):
    """Eight agents in one group. Each step pays 1 of their own and 2 as a group."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((1,))], ul.ActionSpec(1))

    def __init__(self):
        super().__init__()
        self.add_behavior("Team", self.spec)

    def on_reset(self, seed):
        return self.on_step(None, pay=0)

    def on_step(self, actions, pay=1):
        ones = np.ones(8)
        decisions = ul.DecisionSteps([ones[:, None]], pay * ones, range(8), None, ones, 2 * pay * ones)
        return {"Team": (decisions, ul.TerminalSteps.empty(self.spec))}


def test_group_rewards_in_a_replay_buffer_are_still_paid_once():
    env = Team()
    env.reset()
    model = ul.load(FOLDER / "group.ul", env)
    model.configure(buffer_size=1000, batch_size=256)
    model.train(256)
    assert model.history["reward/extrinsic"].tolist() == [3, 3]


def test_a_users_subclass_of_a_signal_pays_as_it_did_and_can_be_saved_again(tmp_path):
    class OwnGAIL(ul.GAIL):
        pass

    demos, path = ul.rollout(ul.open(drift()), "expert", episodes=2, seed=0), FOLDER / "own_signal.ul"
    for _ in range(2):
        signal = OwnGAIL(demos, sign="positive", network=ul.Network(2, 1))
        model = ul.load(path, rewards=[signal])
        paid = signal.reward(trajectories_of(demos).transitions())[:3]
        assert paid == pytest.approx([0.7207618, 0.7166589, 0.7133887])
        model.save(path := tmp_path / "again.ul")


def test_format_2_opens_acts_as_it_did_and_trains_on():
    model = ul.load(FOLDER.with_name("version2.ul"), ul.open(drift()))
    episode = ul.rollout(ul.open(drift(), agents=1), model, episodes=1, seed=0, deterministic=True)[0]
    assert episode.actions.continuous[0] == pytest.approx([0.02567554], abs=1e-6)
    model.train(64)
    assert (len(model.history), model.rewards[0].shaping.weights) == (2, {"near": 2})
