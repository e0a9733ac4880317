import signal

import numpy as np
import pytest
import torch

import unitylab as ul
from tests.support.mocks import Staggered
from tests.support.puzzles import ACTIONS, Recall, drift
from tests.support.training import Match, same_weights, weights

NETWORK = ul.Network(32)


def demos_of(scene, episodes=200):
    return ul.rollout(ul.open(scene, seed=5), "expert", episodes=episodes)


@pytest.mark.parametrize("actions", ACTIONS)
def test_held_out_agreement_stands_beside_its_baseline(actions):
    model = ul.BC(demos_of(drift(actions)), network=NETWORK, learning_rate=0.01)
    model.train(15_000)
    last = model.history[-1]
    assert last["agreement"] > 0.9
    assert last["baseline_agreement"] < 0.8
    assert f"{last['baseline_agreement']:.0%}" in repr(model)


def test_noise_cannot_be_predicted_however_well_it_is_memorised():
    noise = ul.rollout(ul.open(drift("discrete")), "random", episodes=40)
    model = ul.BC(noise, learning_rate=0.01, held_out=0.8)
    model.train(10_000)
    assert model.history[-1]["loss/cloning"] < 0.3
    assert model.history[-1]["agreement"] < 0.6


@pytest.mark.parametrize("teacher", ["expert", "idle"])
def test_a_clone_plays_once_it_has_an_environment(teacher):
    model = ul.BC(ul.rollout(ul.open(Match), teacher, episodes=200), network=NETWORK, learning_rate=0.01)
    model.train(6000)
    with pytest.raises(ul.UnityLabError, match="model.env = "):
        model.evaluate()
    model.env = ul.open(Match)
    assert (model.evaluate().mean_return > 0.9) == (teacher == "expert")


def test_a_clone_finds_its_behaviour_by_name():
    env = Staggered(behaviors=("Red?team=0", "Blue?team=1"))
    demos = ul.rollout(env, "expert", episodes=6, behavior="Blue")
    assert ul.BC(ul.Episodes(list(demos), demos.spec, "Blue"), env).behavior == "Blue?team=1"


@pytest.mark.parametrize(("memory", "solved"), [(ul.Memory(4, 16), True), (None, False)])
@pytest.mark.slow
def test_a_clone_uses_its_memory(memory, solved):
    model = ul.BC(
        demos_of(Recall), ul.open(Recall), network=ul.Network(16, memory=memory), learning_rate=0.01
    )
    model.train(6000)
    score = model.evaluate(200).mean_return
    assert score > 0.95 if solved else score < 0.65


@pytest.mark.parametrize("memory", [None, ul.Memory(4, 8)])
def test_pieces_and_interrupts_are_exact(memory):
    demos = demos_of(drift(), 50)
    whole, parts, stopped = (ul.BC(demos, network=ul.Network(16, memory=memory)) for _ in range(3))
    untrained = weights(whole)
    whole.train(1000)
    for piece in (1, 1, 300, 698):
        parts.train(piece)
    hook = stopped.actor.body.register_forward_hook(lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        stopped.train(100_000)
    hook.remove()
    stopped.train(1000 - stopped.steps)
    assert same_weights(whole, parts)
    assert same_weights(whole, stopped)
    assert not torch.equal(untrained, weights(whole))


def test_too_few_steps_to_hold_out_is_said():
    with pytest.warns(ul.UnityLabWarning, match="too few to hold any out"):
        model = ul.BC(demos_of(Match, 3))
    model.train(10)
    assert "agreement" not in model.history


def learner(kind, **options):
    sizes = {"buffer_size": 512} if kind is ul.PPO else {"steps_per_update": 256}
    return kind(ul.open(Match), network=NETWORK, batch_size=32, learning_rate=0.003, **sizes, **options)


@pytest.mark.parametrize("kind", [ul.PPO, ul.SAC])
@pytest.mark.parametrize("strength", [1, 0])
@pytest.mark.slow
def test_cloning_teaches_actions_at_their_full_size(kind, strength):
    cloning = ul.Cloning(demos_of(Match), num_epoch=6, strength=strength)
    model = learner(kind, rewards=[ul.Extrinsic(strength=0)], cloning=cloning)
    model.train(4096)
    decisions = model.env.reset().decisions
    actions = model.as_policy(model.spec, deterministic=True, seed=0)(decisions)
    assert (actions.continuous == pytest.approx(decisions.obs[0] / 2, abs=0.12)) == bool(strength)
    assert (actions.discrete == (decisions.obs[0] > 0)).all() or not strength


@pytest.mark.parametrize("kind", [ul.PPO, ul.SAC])
def test_cloning_fades_out_from_when_it_was_added(kind):
    model = learner(kind)
    model.train(1024)
    model.cloning = ul.Cloning(demos_of(Match, 10), steps=1024)
    model.train(2048)
    steps = model.history["steps"]
    assert np.isfinite(model.history["loss/cloning"]).tolist() == ((steps > 1024) & (steps < 2048)).tolist()


def test_demonstrations_of_another_scene_are_refused():
    with pytest.raises(ul.UnityLabError, match="specs differ"):
        learner(ul.PPO, cloning=demos_of(Recall, 2))
