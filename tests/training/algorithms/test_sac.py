import signal

import numpy as np
import pytest
import torch

import unitylab as ul
from tests.support.puzzles import drift
from tests.support.training import Match, same_weights, weights


def small(scene=None, memory=None, **options):
    settings = {"batch_size": 32, "steps_per_update": 50, "network": ul.Network(16, memory=memory), **options}
    return ul.SAC(ul.open(scene or drift()), **settings)


class Interrupter(ul.RewardSignal):
    """Presses Interrupt during the listed updates."""

    def __init__(self, *when):
        self.when, self.updates = when, 0

    def reward(self, batch):
        return np.zeros(len(batch))

    def update(self, batch):
        self.updates += 1
        if self.updates in self.when:
            signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("strength", [1, 0], ids=["paid", "unpaid"])
def test_hybrid_actions_are_learned_under_a_mask(strength):
    model = ul.SAC(ul.open(Match), network=ul.Network(32), batch_size=64, steps_per_update=8)
    model.rewards[0].strength = strength
    assert model.evaluate().mean_return < 0.7
    model.train(3000)
    assert (model.evaluate().mean_return > 0.85) == bool(strength)


@pytest.mark.filterwarnings("ignore:.*too few")
@pytest.mark.parametrize("pieces", [(1, 1, 5, 1093), (256, 844), (700, 400)])
@pytest.mark.parametrize("memory", [None, ul.Memory(4, 8)])
def test_training_in_pieces_is_exact(pieces, memory):
    whole, parts = (small(memory=memory, buffer_size=500) for _ in range(2))
    untrained = weights(whole)
    whole.train(sum(pieces))
    for piece in pieces:
        parts.train(piece)
    assert same_weights(whole, parts)
    assert not torch.equal(untrained, weights(whole))


@pytest.mark.parametrize("when", [2, 5, 6])  # amid an update, at its end, and at the start of the next
def test_an_interrupted_update_is_finished_by_the_next_call(when):
    demos = ul.rollout(ul.open(drift()), "expert", episodes=2)
    stopped, unbroken = (
        small(rewards=[ul.Extrinsic(), one], cloning=demos) for one in (Interrupter(when), Interrupter())
    )
    with pytest.raises(KeyboardInterrupt):
        stopped.train(100_000)
    stopped.train(1024 - stopped.steps)
    unbroken.train(1024)
    assert same_weights(stopped, unbroken)
    assert stopped.history["steps"].tolist() == unbroken.history["steps"].tolist()


def test_collecting_first_finishes_interrupted_cloning():
    demos = ul.rollout(ul.open(drift()), "expert", episodes=2)
    options = {"buffer_size": 64, "batch_size": 64, "num_epoch": 1, "cloning": demos}
    stopped, unbroken = (
        ul.PPO(ul.open(drift()), rewards=[one], **options) for one in (Interrupter(1), Interrupter())
    )
    with pytest.raises(KeyboardInterrupt):
        stopped.train(64)
    stopped.collect()
    stopped.update()
    unbroken.train(128)
    assert same_weights(stopped, unbroken)


def test_nothing_is_learned_before_buffer_init_steps():
    model = small(buffer_init_steps=1000)
    untrained = weights(model)
    with pytest.warns(ul.UnityLabWarning, match="too few"):
        model.train(900)
    assert torch.equal(untrained, weights(model))
    model.train(200)
    assert not torch.equal(untrained, weights(model))


def test_a_loss_that_is_not_finite_leaves_good_weights():
    model = small()
    model.train(512)
    spoiling = model.actor.body.register_forward_hook(
        lambda body, inputs, outputs: (outputs[0] * (np.nan if torch.is_grad_enabled() else 1), outputs[1])
    )
    with pytest.raises(ul.UnityLabError, match=r"not finite.*huge rewards"):
        model.train(512)
    assert weights(model).isfinite().all()
    spoiling.remove()
    model.train(512)
    assert model.history[-1]["loss/q1"] < 100
