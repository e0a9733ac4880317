"""Several behaviours, curricula, configure and forks."""

import warnings

import numpy as np
import pytest
import torch

import unitylab as ul
from tests.support.mocks import Staggered
from tests.support.puzzles import Visits, drift
from tests.support.training import SMALL, Salary, same_weights, weights

LEARNERS = pytest.mark.parametrize("kind", [ul.PPO, ul.SAC])


def small(kind=ul.PPO, env=None, **options):
    sizes = SMALL if kind is ul.PPO else {"network": ul.Network(16), "batch_size": 32, "steps_per_update": 64}
    return kind(env or ul.open(drift()), **{**sizes, **options})


def two_teams():
    env = Staggered(periods=(1, 2, 3) * 8, lengths=(4, 5, 6) * 8, behaviors=("Red?team=0", "Blue?team=1"))
    env.reset()
    return env


@pytest.mark.slow
@pytest.mark.parametrize("strength", [1, 0], ids=["paid", "unpaid"])
def test_two_behaviours_learn_together(strength):
    env = two_teams()
    options = {"network": ul.Network(32), "batch_size": 64}
    red = ul.PPO(env, "Red", buffer_size=256, rewards=[ul.Extrinsic(strength=strength, gamma=0.5)], **options)
    blue = ul.SAC(
        env, "Blue", steps_per_update=12, rewards=[ul.Extrinsic(strength=strength, gamma=0.5)], **options
    )
    ul.train({"red": red, "blue": blue}, 4000)
    for model in (red, blue):
        assert 4000 <= model.steps < 4024
        paid = np.concatenate([episode.rewards for episode in model.evaluate(24)]).mean()
        assert (paid > 0.8) == bool(strength)


def test_models_that_cannot_train_together_are_told_why():
    env = two_teams()
    red = small(env=env, behavior="Red")
    for models, message in [
        ([], "list of PPO, POCA or SAC"),
        ([red, red.fork()], "same behaviour"),
        ([red, small(env=two_teams(), behavior="Blue")], "share one environment"),
    ]:
        with pytest.raises(ul.UnityLabError, match=message):
            ul.train(models, 100)


class Raise(Salary):
    """Each of an episode's five steps pays the parameter."""

    parameters = {"pay": 0.0}
    limits = {"pay": (-10, 10)}

    def step(self, actions):
        return {"pay": self.params["pay"]}, False


def schooled(*lessons, **options):
    return small(env=ul.open(Raise), curriculum=ul.Curriculum(pay=lessons), **options)


def lesson_steps(model):
    return [mark.steps for mark in model.history.marks if mark.kind == "lesson"]


def test_lessons_advance_on_returns_and_show_in_the_history():
    model = schooled(
        ul.Lesson(1, threshold=4, min_lesson_length=40),
        ul.Lesson(ul.Uniform(2, 3), threshold=16, name="varied"),
        ul.Lesson(4),
    )
    model.train(640)
    assert lesson_steps(model) == [200 + 4]  # 40 episodes, then a step more for the smoothing
    assert "varied" in model.history.marks[-1].text
    assert model.history["lesson/pay"].tolist() == [0, 1, 1, 1, 1]
    assert 10 < model.history[-1]["mean_return"] < 15
    assert model.history[-1]["return_std"] > 0.5


def test_smoothing_from_zero_does_not_pass_a_negative_threshold():
    model = schooled(ul.Lesson(-1, threshold=-4), ul.Lesson(0))
    model.train(256)
    assert lesson_steps(model) == []


@pytest.mark.parametrize(("require_reset", "step"), [(False, 2), (True, 1)])
def test_lessons_advance_on_progress_and_may_reset(require_reset, step):
    first = ul.Lesson(1, threshold=0.1, measure="progress", min_lesson_length=0, require_reset=require_reset)
    model = schooled(first, ul.Lesson(2), max_steps=1200)
    model.train(128)
    assert lesson_steps(model) == [124]
    assert model.env.scene.episode_step.tolist() == [step] * 4


def test_a_model_puts_a_shared_environment_back_at_its_own_lesson():
    model = schooled(ul.Lesson(1, threshold=99), ul.Lesson(2))
    ahead = model.fork()
    ahead.curriculum.lesson_numbers["pay"] = 1
    for one, expected in [(ahead, 10), (model, 5), (ahead, 10)]:
        one.train(128)
        assert one.history[-1]["mean_return"] == expected
    ahead.curriculum.lesson_numbers["pay"] = 2
    with pytest.raises(ul.UnityLabError, match="lessons 0 to 1"):
        ahead.train(128)


@pytest.mark.parametrize(
    ("lessons", "message"),
    [
        ({"pai": [ul.Lesson(1)]}, "Did you mean 'pay'"),
        ({"pay": [ul.Lesson(1, threshold=99), ul.Lesson(11)]}, "between -10 and 10"),
        ({"pay": [ul.Lesson(1, threshold=99), ul.Lesson(2, behavior="Rise")]}, "Did you mean"),
        ({"pay": [ul.Lesson(1), ul.Lesson(2)]}, "needs a threshold"),
        ({"pay": [1, 2]}, "list of ul.Lesson"),
    ],
)
def test_a_lesson_that_cannot_be_given_fails_before_the_first_step(lessons, message):
    env = ul.open(Raise)
    with pytest.raises(ul.UnityLabError, match=message):
        small(env=env, curriculum=ul.Curriculum(lessons)).train(128)
    assert env.parameters == {"pay": 0}
    assert not env.scene.episode_step.any()


@LEARNERS
def test_configure_changes_course_and_keeps_the_weights(kind):
    model = small(kind)
    model.train(256)
    before, settings = weights(model), model.hyperparameters
    fixed = {"shared_critic": True} if kind is ul.PPO else {"init_entcoef": 7}
    for wrong in ({"learning_rte": 1}, {"batch_size": 0}, fixed):
        with pytest.raises(ul.UnityLabError, match=next(iter(wrong))):
            model.configure(**wrong)
    assert model.hyperparameters == settings
    model.configure(learning_rate=1e-5, buffer_size=200)
    assert torch.equal(before, weights(model))
    model.train(512)
    assert model.history[-1]["learning_rate"] == pytest.approx(1e-5)


@LEARNERS
def test_signals_come_and_go_between_cells(kind):
    model = small(kind)
    model.train(256)
    model.rewards.append(Visits())
    model.train(256)
    assert {"reward/extrinsic", "reward/visits"} <= model.history[-1].keys()
    del model.rewards["extrinsic"]
    model.train(256)
    assert "reward/extrinsic" not in model.history[-1]


@LEARNERS
def test_a_spent_schedule_warns(kind):
    model = small(kind, learning_rate_schedule="linear", max_steps=512)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.train(512)
    with pytest.warns(ul.UnityLabWarning, match="spent at 512 steps") as warned:
        model.train(512)
    assert len(warned) == 1


@LEARNERS
def test_a_fork_goes_on_as_its_parent_would_have_and_leaves_it_alone(kind):
    demos = ul.rollout(ul.open(drift()), "expert", episodes=3)
    network = ul.Network(16, memory=ul.Memory(4, 8))
    parent, unforked = (
        small(kind, network=network, rewards=[ul.GAIL(demos, network=ul.Network(8)), Visits()], cloning=demos)
        for _ in range(2)
    )
    parent.train(300)
    fork, before, counts = parent.fork(), weights(parent), parent.rewards["visits"].counts.copy()
    assert same_weights(fork, parent)
    assert fork.env is parent.env
    assert fork.cloning.demos is fork.rewards["gail"].demos is demos
    fork.train(500)
    unforked.train(800)
    assert same_weights(fork, unforked)
    assert torch.equal(before, weights(parent))
    assert (parent.rewards["visits"].counts == counts).all()
    assert len(parent.history) < len(fork.history)


def test_a_fork_made_between_collect_and_update_has_the_batch_too():
    parent = small()
    parent.collect()
    fork = parent.fork()
    assert parent.update() == fork.update()
    assert same_weights(parent, fork)


def test_a_signal_that_knows_its_model_follows_the_fork():
    model = small(rewards=[Visits()])
    model.rewards[0].model = model
    fork = model.fork()
    assert fork.rewards[0].model is fork


def test_models_that_remember_different_rewards_do_not_train_together_until_one_is_chosen():
    red, blue = (small(env=two_teams(), behavior=name) for name in ("Red", "Blue"))
    red.env.set_reward(other=2)
    red.train(128)
    blue.train(128)
    red.env = blue.env = env = two_teams()
    with pytest.warns(ul.UnityLabWarning), pytest.raises(ul.UnityLabError, match="different settings"):
        ul.train([red, blue], 128)
    env.set_reward()
    ul.train([red, blue], 128)
