"""The units of observations and rewards make no difference to what is learned."""

import numpy as np
import pytest

import unitylab as ul
from tests.support.puzzles import Guess
from tests.support.training import SMALL, Pension

SEEN = [{"scale": 1e-6}, {"scale": 1e6}, {"offset": 1e6}]
PAID = [{"pay": 1e-6}, {"pay": 1e6}]
HIDDEN = {"scale": 0}  # the control


def guess(scale=1, offset=0, pay=1):
    class Scaled(Guess):
        def observe(self):
            return [np.column_stack([self.cue() * scale + offset, np.full(self.agents, offset)])]

        def step(self, actions):
            return {"right": pay * (actions.discrete[:, 0] == self.coin)}, True

        def expert(self):
            return self.coin[:, None]

    return ul.open(Scaled)


def check(model, steps, units):
    model.train(steps)
    share_right = model.evaluate(200).mean_return / units.get("pay", 1)
    assert share_right < 0.65 if units is HIDDEN else share_right > 0.99


@pytest.mark.parametrize("units", [*SEEN, *PAID, HIDDEN], ids=str)
def test_ppo(units):
    check(ul.PPO(guess(**units), **SMALL), 1280, units)


@pytest.mark.parametrize("units", [*SEEN, *PAID, HIDDEN], ids=str)
def test_sac(units):
    check(ul.SAC(guess(**units), network=ul.Network(16), batch_size=64), 1280, units)


@pytest.mark.parametrize("units", [*SEEN, HIDDEN], ids=str)
def test_cloning_and_gail(units):
    env = guess(**units)
    demos = ul.rollout(env, "expert", episodes=100)
    check(ul.BC(demos, env), 2000, units)
    check(ul.PPO(env, rewards=[ul.GAIL(demos)], **SMALL), 2560, units)


@pytest.mark.parametrize("kind", [ul.Curiosity, ul.RND])
def test_novelty(kind):
    def paid(**units):
        model = ul.PPO(guess(**units), rewards=[kind()], **SMALL)
        model.train(128)
        return model.rewards[0].reward(batch := model.collect().transitions)[batch.obs[0][:, 0].argmax()]

    assert paid(scale=1e-6) == pytest.approx(paid(scale=1e6), rel=0.5)


@pytest.mark.parametrize("kind", [ul.PPO, ul.SAC])
@pytest.mark.parametrize("pay", [1e-6, 1e6])
def test_values_are_shown_in_the_rewards_own_units(kind, pay):
    options = (
        SMALL if kind is ul.PPO else {"network": ul.Network(16), "steps_per_update": 2, "batch_size": 32}
    )
    model = kind(ul.open(Pension), rewards=[ul.Extrinsic(strength=pay, gamma=0.5)], **options)
    model.train(1280)
    assert model.history[-1]["value/extrinsic"] / pay == pytest.approx(1.5, abs=0.6)


@pytest.mark.parametrize("kind", [ul.PPO, ul.SAC])
def test_a_model_follows_a_change_of_units(kind):
    env = guess()
    model = kind(env, **(SMALL if kind is ul.PPO else {"network": ul.Network(16), "batch_size": 64}))
    env.set_reward(right=0)
    model.train(256)
    env.set_reward(right=-1e-6)
    model.train(2560)
    env.set_reward()
    assert model.evaluate(200).mean_return < 0.01


def test_returns_that_stay_at_zero_do_not_blow_up_the_critic():
    model = ul.PPO(env := guess(), network=ul.Network(8), buffer_size=32, batch_size=32, num_epoch=1)
    model.train(320)
    env.set_reward(right=0)
    model.train(32 * 1500)
    assert model.history[-1]["loss/value"] < 1e-6
