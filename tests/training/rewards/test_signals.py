import numpy as np
import pytest
import torch

import unitylab as ul
from tests.support.training import SMALL, Match, Pension, weights


class Constant(ul.RewardSignal):
    value = 2.0

    def reward(self, batch):
        return np.full(len(batch), self.value)


def expert(scene, **options):
    return ul.rollout(ul.open(scene), "expert", **options)


def test_each_signal_has_its_own_strength_gamma_and_value_head():
    signals = [ul.Extrinsic(gamma=1.0), Constant(strength=0.5, gamma=0.0)]
    batch = ul.PPO(ul.open(Pension), rewards=signals, lambd=1.0, **SMALL).collect()
    assert batch.signals == ["extrinsic", "constant"]
    assert pytest.approx(np.array([[5, 4, 3, 2, 1], [1, 1, 1, 1, 1]]), abs=1e-5) == batch.returns[:5].T


def test_signals_come_and_go_between_cells():
    model = ul.PPO(ul.open(Pension), **SMALL)
    model.train(1280)
    model.rewards.insert(0, Constant())
    model.rewards["constant"].strength = 3
    batch = model.collect()
    assert batch.rewards[0].tolist() == [6, 1]
    assert batch.values[:, 1].mean() > 0.5  # what the critic knew of the salary is kept
    model.update()
    del model.rewards["extrinsic"]
    assert model.collect().signals == ["constant"]


def test_a_signal_that_fails_costs_no_experience():
    model = ul.PPO(ul.open(Pension), rewards=[Constant()], **SMALL)
    model.rewards[0].value = np.nan
    with pytest.raises(ul.UnityLabError, match=r"Constant.reward\(\) returned NaN"):
        model.train(128)
    model.rewards[0].value = 1.0
    assert len(model.collect()) == model.steps == 128


def test_a_loss_that_overflows_leaves_the_last_good_weights():
    model = ul.PPO(ul.open(Pension), **SMALL)
    model.collect().returns[:] = 1e38
    with pytest.raises(ul.UnityLabError, match="not finite.*huge rewards"):
        model.update()
    assert torch.isfinite(weights(model)).all()
    model.train(128)
    assert len(model.history) == 1


def test_gail_alone_learns_hybrid_actions_from_fewer_rows_than_a_batch():
    sizes = []

    class Watched(ul.GAIL):
        def update(self, batch):
            sizes.append(len(batch))
            return super().update(batch)

    # With updates this frequent, the policy has to be slowed or it outruns the discriminator.
    settings = {"buffer_size": 256, "batch_size": 64, "learning_rate": 3e-4}
    model = ul.PPO(ul.open(Match), rewards=[Watched(expert(Match))], **settings)
    model.train(6000)
    assert set(sizes) == {64}
    assert model.evaluate().mean_return > 0.75
    assert "reward/extrinsic" not in model.history
    control = ul.PPO(ul.open(Match), rewards=[ul.GAIL(ul.rollout(ul.open(Match), "idle"))], **settings)
    control.train(6000)
    assert control.evaluate().mean_return < 0.5


def test_gail_has_its_own_network():
    gail = ul.GAIL(expert(Match))
    ul.PPO(ul.open(Match), rewards=[gail], network=ul.Network(512, 3, memory=ul.Memory()))
    assert "2×128" in repr(gail)
    with pytest.raises(ul.UnityLabError, match="cannot have memory"):
        ul.GAIL(expert(Match), network=ul.Network(memory=ul.Memory()))


@pytest.mark.parametrize("scene", ["3DBall", "Basic"])
@pytest.mark.parametrize(("sign", "factor"), [("positive", 1), ("negative", -1)])
def test_a_sign_given_to_gail_holds_for_every_step(scene, sign, factor):
    gail = ul.GAIL(expert(scene, episodes=2, max_steps=20), sign=sign)
    batch = ul.PPO(ul.open(scene), rewards=[gail], **SMALL).collect()
    assert sign in repr(gail)
    assert (factor * batch.rewards > 0).all()


def test_demonstrations_that_do_not_fit_show_both_specs_and_change_nothing():
    model = ul.PPO(ul.open("3DBall"))
    with pytest.raises(ul.UnityLabError, match=r"(?s)\(20\).*branches \(3\).*\(8\).*2 continuous"):
        model.rewards.append(ul.GAIL(expert("Basic")))
    assert model.rewards.names == ["extrinsic"]


def test_a_signal_given_to_a_second_model_leaves_the_first_what_it_learned():
    gail = ul.GAIL(expert(Match))
    first = ul.PPO(ul.open(Match), rewards=[gail], **SMALL)
    first.train(256)
    batch = first.collect().transitions
    learned = gail.reward(batch)
    second = ul.PPO(ul.open(Match), rewards=[gail], **SMALL)
    second.train(256)
    assert second.rewards[0] is gail
    assert (first.rewards[0].reward(batch) == learned).all()


def test_demonstrated_actions_out_of_range_are_clipped_with_a_warning():
    demos = expert("3DBall", episodes=1, max_steps=5)
    demos[0].actions.continuous[0] = 53
    with pytest.warns(ul.UnityLabWarning, match="to 53"):
        ul.GAIL(demos)
    assert demos[0].actions.continuous.max() == 53
