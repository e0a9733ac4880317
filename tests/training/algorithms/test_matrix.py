"""Every learner updates with every signal, kind of action, sensor and memory."""

import numpy as np
import pytest
import torch

import unitylab as ul
from tests.support.puzzles import ACTIONS, Avoid, Look, Obey, Recall, drift, every_signal
from tests.support.training import weights


def tensors_in(state):
    if isinstance(state, dict):
        return [tensor for part in state.values() for tensor in tensors_in(part)]
    return [state.flatten().float()] if isinstance(state, torch.Tensor) else []


def learned_by(signal):
    return torch.cat(tensors_in(signal.state_dict()["networks"]))


def small(kind, env, memory=None, **options):
    sizes = {"buffer_size": 64, "num_epoch": 1} if kind is ul.PPO else {"steps_per_update": 128}
    return kind(env, network=ul.Network(8, memory=memory), batch_size=32, **sizes, **options)


@pytest.mark.parametrize("memory", [None, ul.Memory(4, 8)], ids=["plain", "memory"])
@pytest.mark.parametrize("camera", [False, True], ids=["vector", "camera"])
@pytest.mark.parametrize("actions", ACTIONS)
@pytest.mark.parametrize("kind", [ul.PPO, ul.SAC])
def test_an_update_with_all_signals(kind, actions, camera, memory):
    env = ul.open(drift(actions, camera, side=20))
    few, many = (ul.rollout(env, "expert", episodes=episodes) for episodes in (1, 12))
    assert few.lengths.sum() < 32 < many.lengths.sum()
    model = small(kind, env, memory, rewards=every_signal(few, many), cloning=few if memory else many)
    learning = [signal for signal in model.rewards if hasattr(signal, "network")]
    before = [torch.nn.utils.parameters_to_vector(model.actor.parameters()), *map(learned_by, learning)]
    model.train(256 if kind is ul.PPO else 512)  # two updates, as curiosity pays nothing in its first
    after = [torch.nn.utils.parameters_to_vector(model.actor.parameters()), *map(learned_by, learning)]
    for old, new in zip(before, after, strict=True):
        assert new.isfinite().all()
        assert not torch.equal(old, new)
    assert np.isfinite(list(model.history[-1].values())).all()
    assert all(model.history[-1][f"reward/{name}"] != 0 for name in model.rewards.names)
    if camera:
        held = model.collect().trajectories if kind is ul.PPO else model.replay.rows
        assert held.frames.sensors[1].dtype == np.uint8


@pytest.mark.parametrize("kind", [ul.PPO, ul.SAC])
@pytest.mark.slow
def test_each_signal_steers_the_policy_by_itself(kind):
    demos = ul.rollout(ul.open(drift()), "expert", episodes=3)
    for index, signal in enumerate(every_signal(demos, demos)):
        model = small(kind, ul.open(drift()), rewards=[signal])
        muted = model.fork()
        muted.env, muted.rewards[0].strength = ul.open(drift()), 0
        for one in (model, muted):
            one.train(512)
        assert not torch.equal(weights(model), weights(muted)), (index, signal)


@pytest.mark.slow
@pytest.mark.parametrize("shown", [True, False], ids=["with", "without"])
@pytest.mark.parametrize("scene", [Recall, Look, Obey, Avoid], ids=["memory", "camera", "goal", "mask"])
@pytest.mark.parametrize("kind", [ul.PPO, ul.SAC])
def test_each_ability_is_really_used(kind, scene, shown):
    env = ul.open(scene)
    env.reset({"shown": shown or scene is Recall})
    network = ul.Network(32, memory=ul.Memory(4, 32) if scene is Recall and shown else None)
    sizes = {"buffer_size": 256} if kind is ul.PPO else {"steps_per_update": 16}
    model = kind(env, network=network, batch_size=64, learning_rate=0.003, **sizes)
    model.train(8000 if scene is Recall else 3000)
    score = model.evaluate(400).mean_return
    assert score > 0.95 if shown else score < 0.6
