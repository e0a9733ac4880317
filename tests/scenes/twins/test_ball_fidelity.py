"""The twin against what Unity itself produced: a recording, and policies trained there."""

import numpy as np
import pytest

import unitylab as ul


def test_it_predicts_unitys_recording_one_decision_ahead(samples):
    (recording,) = ul.load_demo(samples / "demos/Expert3DBall.demo")
    seen = recording.obs[0].astype(float)
    env = ul.open("3DBall", agents=1)
    # An episode starts with a turn about x and then z, so two components give the whole quaternion.
    z, x = seen[0, :2]
    w = np.sqrt(np.roots([1, x**2 + z**2 - 1, (x * z) ** 2]).max())
    env.scene.rotation[0] = x, -x * z / w, z, w

    predicted = []
    for obs, action in zip(seen[:-1], recording.actions.continuous, strict=True):
        env.scene.position[0], env.scene._velocity[0] = obs[2:5], obs[5:]  # tilt and spin are never corrected
        predicted.append(env.step([action]).decisions.obs[0][0])
    errors = predicted - seen[1:]

    position, velocity = (np.sqrt((part**2).sum(axis=1).mean()) for part in (errors[:, 2:5], errors[:, 5:]))
    tilt = np.abs(errors[:, :2]).max()
    print(f"position RMS {position:.4f}, velocity RMS {velocity:.3f}, worst tilt {tilt:.1g}")
    assert position <= 0.003 and velocity <= 0.05 and tilt <= 1e-4


@pytest.mark.parametrize(
    ("scene", "model", "deterministic", "least"),
    [
        ("3DBall", "3DBall_old.onnx", True, 99),
        ("3DBallHard", "3DBallHard.onnx", False, 95),  # it has only a sampled output
    ],
)
def test_policies_trained_in_unity_do_well_here(samples, scene, model, deterministic, least):
    policy = ul.OnnxPolicy(samples / "models" / model, deterministic)
    score = ul.rollout(ul.open(scene, agents=100), policy, episodes=100).mean_return
    print(f"{model}: {score:.1f}")
    assert score >= least
