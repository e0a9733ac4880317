"""Hallway and PushBlock against what Unity itself produced: a policy trained there, and a recording."""

import numpy as np
import pytest

import unitylab as ul

pytestmark = pytest.mark.slow


def test_unitys_hallway_policy_does_well_here(samples):
    policy = ul.OnnxPolicy(samples / "models/Hallway.onnx")
    score = ul.rollout(ul.open("Hallway", agents=100), policy, episodes=300, seed=0).mean_return
    print(f"Hallway.onnx: {score:.3f}")
    assert score >= 0.90


def test_a_clone_of_unitys_push_block_recording_does_well_here(samples):
    model = ul.BC(ul.load_demo(samples / "demos/ExpertPushBlock.demo"), ul.open("PushBlock", agents=100))
    model.train(100_000)
    deterministic = model.evaluate().mean_return
    sampled = model.evaluate(deterministic=False).mean_return
    print(f"Cloned from ExpertPushBlock.demo: {deterministic:.2f} deterministic, {sampled:.2f} sampled")
    assert deterministic >= 4.5 and sampled >= 4.5


@pytest.mark.parametrize(("scene", "low", "high"), [("Hallway", -1.01, -0.95), ("PushBlock", -0.8, -0.35)])
def test_random_play_seldom_scores(scene, low, high):
    returns = ul.rollout(ul.open(scene, agents=500), "random", episodes=500).returns
    print(f"{scene}, random: {returns.mean():.2f} ± {returns.std() / np.sqrt(len(returns)):.2f}")
    assert low <= returns.mean() <= high
