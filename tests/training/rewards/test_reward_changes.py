"""A change of reward is checked, marked and learned from at once."""

import asyncio
import functools

import numpy as np
import pytest

import unitylab as ul
from tests.support.training import SMALL, Pension

SAC = {"network": ul.Network(8), "batch_size": 32, "steps_per_update": 64}
pytestmark = pytest.mark.filterwarnings("ignore:.*too few")


def reward_marks(model):
    return [(mark.steps, mark.text) for mark in model.history.marks if mark.kind == "reward"]


@pytest.mark.parametrize(
    ("change", "pay"),
    [
        (lambda env: env.set_reward(salary=-2), -2),
        (lambda env: env.set_reward(lambda t: 7 * (t.next_obs[0][:, 0] - t.obs[0][:, 0])), 7),
        (lambda env: env.set_reward(), 1),
    ],
)
@pytest.mark.parametrize(("kind", "options"), [(ul.PPO, SMALL), (ul.SAC, {**SAC, "buffer_size": 700})])
def test_experience_from_before_set_reward_is_paid_anew(kind, options, change, pay):
    model = kind(ul.open(Pension), **options)
    model.env.set_reward(salary=3)
    model.train(1024 + 100)
    assert model.history[-1]["reward/extrinsic"] == 3
    change(model.env)
    updates = len(model.history)
    model.train(256)
    assert model.history["reward/extrinsic"][updates:] == pytest.approx(pay)
    if kind is ul.SAC:
        assert model.replay.sample().rewards.numpy() == pytest.approx(pay)


def test_a_loaded_replay_buffer_is_paid_by_the_reward_in_force(tmp_path):
    model = ul.SAC(ul.open(Pension), save_replay_buffer=True, **SAC)
    model.train(1024)
    model.save(tmp_path / "a.ul")
    model = ul.load(tmp_path / "a.ul", ul.open(Pension))
    model.env.set_reward(salary=5)
    model.train(256)
    assert (model.replay.sample().rewards == 5).all()


def test_an_unchanged_function_is_asked_once_about_each_step():
    model, asked = ul.SAC(ul.open(Pension), **SAC), []
    model.env.set_reward(lambda t: asked.append(len(t)) or t.reward)
    model.train(300)
    model.train(724)
    assert sum(asked) == 1024


def in_background(model, *changes):
    """Makes each change while a run is going, and returns the run and the steps at which they were made."""

    async def steer():
        run, steps = model.start(), []
        for change in changes:
            await asyncio.sleep(0.05)
            steps.append(model.steps)
            change()
        while run.state == "running" and model.steps < steps[-1] + 300:
            await asyncio.sleep(0.01)
        run.stop()
        return run, steps

    return asyncio.run(steer())


def test_changes_during_a_background_run_are_marked_where_they_happen():
    model = ul.PPO(env := ul.open(Pension), **SMALL)
    _, steps = in_background(
        model,
        lambda: env.set_reward(salary=2),
        env.set_reward,
        lambda: setattr(model, "rewards", [ul.Extrinsic({"salary": 4})]),
    )
    texts = ["reward: salary × 2", "reward: original", "reward: salary × 4"]
    assert reward_marks(model) == list(zip(steps, texts, strict=True))
    assert model.history[-1]["reward/extrinsic"] == 4


def test_a_misspelt_term_is_refused_during_a_background_run():
    model = ul.PPO(env := ul.open(Pension), **SMALL)

    def misspell():
        with pytest.raises(ul.UnityLabError, match="Did you mean 'salary'"):
            env.set_reward(salery=2)
        with pytest.raises(ul.UnityLabError, match="Did you mean 'salary'"):
            model.rewards = [ul.Extrinsic({"salery": 2})]

    run, _ = in_background(model, misspell)
    assert (run.state, reward_marks(model)) == ("stopped", [])
    run, _ = in_background(model, lambda: model.rewards.append(ul.Extrinsic({"salery": 2})))
    assert run.state == "failed"


@pytest.mark.parametrize("function", [False, True])
@pytest.mark.parametrize("place", [0, 1])
def test_a_weight_on_no_term_is_refused_wherever_it_stands(function, place):
    signals = [ul.Extrinsic()]
    signals.insert(place, ul.Extrinsic({"wagse": 2}))
    model = ul.PPO(ul.open(Pension), rewards=signals, **SMALL)
    if function:
        model.env.set_reward(lambda t: {"wages": np.ones(len(t))})
    for _ in range(2):
        with pytest.raises(ul.UnityLabError, match="Did you mean 'wages'" if function else "salary"):
            model.train(128)
    assert not len(model.history)


def test_a_batch_collected_under_the_old_reward_is_paid_anew():
    model = ul.PPO(ul.open(Pension), **SMALL)
    model.collect()
    model.env.set_reward(salary=-1)
    model.update()
    assert model.history["reward/extrinsic"].tolist() == [-1]
    assert model.history[-1]["mean_return"] == pytest.approx(-5)


def test_another_function_of_the_same_name_is_noticed_after_a_load_and_a_fork_notices_none(tmp_path):
    model = ul.PPO(env := ul.open(Pension), **SMALL)
    env.set_reward(functools.partial(lambda t, factor: factor * t.reward, factor=1))
    model.train(128)
    model.save(tmp_path / "a.ul")
    twin = model.fork()
    twin.train(128)
    assert len(reward_marks(twin)) == 1
    env.set_reward(functools.partial(lambda t, factor: factor * t.reward, factor=-1))
    model = ul.load(tmp_path / "a.ul", env)
    model.train(128)
    assert (len(reward_marks(model)), model.history[-1]["mean_return"]) == (2, pytest.approx(-5))


def test_a_function_that_cannot_pay_earlier_steps_is_told_so():
    model = ul.SAC(ul.open(Pension), **SAC)
    model.train(256)
    model.env.set_reward(lambda t: t.reward + np.arange(4))
    with pytest.raises(ul.UnityLabError, match="earlier steps to pay anew"):
        model.train(256)


@pytest.mark.parametrize(("kind", "options"), [(ul.PPO, SMALL), (ul.SAC, {**SAC, "steps_per_update": 8})])
@pytest.mark.parametrize("change", ["add", "remove", "replace"])
def test_signals_may_change_in_the_middle_of_a_background_update(kind, options, change):
    model = kind(ul.open(Pension), rewards=[ul.Extrinsic(), ul.Extrinsic(strength=2)], **options)
    after = {
        "add": [*model.rewards, ul.Extrinsic(strength=3)],
        "remove": model.rewards[1:],
        "replace": [ul.RND()],
    }

    async def steer():
        run = model.start()
        while not model.trainer.is_updating:
            await asyncio.sleep(0)
        model.rewards, updates = after[change], len(model.history)
        while run.state == "running" and len(model.history) < updates + 3:
            await asyncio.sleep(0)
        assert run.state == "running"
        run.stop()

    asyncio.run(steer())
    assert [name[6:] for name in model.history[-1] if name.startswith("value/")] == model.rewards.names
