"""Stable-Baselines3's policies as models for Unity."""

import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch

import unitylab as ul
from tests.support.unity_rules import check_rules
from unitylab.adapters import to_gymnasium, to_sb3

sb3 = pytest.importorskip("stable_baselines3")
vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
gymnasium = pytest.importorskip("gymnasium")
pytestmark = pytest.mark.filterwarnings("error::unitylab.data.errors.UnityLabWarning")

VECTOR, TABLE = ul.ObservationSpec((5,), name="z.state"), ul.ObservationSpec((2, 3), name="table")
CAMERA, GRID = ul.ObservationSpec((3, 36, 40), name="camera"), ul.ObservationSpec((2, 4, 5), name="grid")
CUBE, TERM = ul.ObservationSpec((3, 3, 3), name="camera"), ul.ObservationSpec((1,), name="reward/speed")
BOX, DISCRETE, BRANCHES = ul.ActionSpec(2), ul.ActionSpec(0, (4,)), ul.ActionSpec(0, (3, 2))


def game(sensors, actions, agents=4):
    """Random observations, of which the camera's are bytes."""
    rng = np.random.default_rng(0)

    class Noise(ul.Scene):
        spec = ul.BehaviorSpec(sensors, actions)
        max_steps = 5

        def reset(self, agents):
            pass

        def observe(self):
            return [
                rng.integers(256, size=(self.agents, *sensor.shape), dtype=np.uint8)
                if sensor.name == "camera"
                else rng.normal(1, 3, (self.agents, *sensor.shape))
                for sensor in sensors
            ]

        def step(self, actions):
            return {"luck": rng.random(self.agents)}, np.zeros(self.agents, bool)

    return ul.open(Noise, agents=agents)


def trained(name, policy, theirs, **options):
    """After an update, when a policy holds tensors that cannot be copied, and with opinions."""
    small = {"PPO": {"n_steps": 4, "batch_size": 4, "n_epochs": 1}, "A2C": {"n_steps": 4}}.get(
        name, {"buffer_size": 32, "learning_starts": 8, "batch_size": 4}
    )
    options["policy_kwargs"] = {"net_arch": [16], **options.get("policy_kwargs", {})}
    model = getattr(sb3, name)(policy, theirs, seed=0, device="cpu", **small, **options).learn(16)
    head = model.policy.action_net if name in ("PPO", "A2C") else None
    if head:
        head.weight.data.normal_(std=0.4)
    return model


def both_actions(model, env, path):
    """What `predict` and the file answer to the same moments."""
    theirs, policy, pairs = model.get_env(), ul.OnnxPolicy(path, deterministic=True), []
    if normalizer := model.get_vec_normalize_env():
        normalizer.training = False
    observations = theirs.reset()
    for _ in range(8):
        expected, _ = model.predict(observations, deterministic=True)
        ours = policy(env.steps.decisions)
        pairs.append((expected.reshape(len(ours), -1), np.hstack([ours.continuous, ours.discrete])))
        observations, *_ = theirs.step(expected)
    return map(np.concatenate, zip(*pairs, strict=True))


SMALL_CNN = {"policy_kwargs": {"features_extractor_kwargs": {"features_dim": 16}}}
RAW_BYTES = {"policy_kwargs": {"normalize_images": False}}
CASES = {
    "ppo": ("PPO", "MlpPolicy", [VECTOR], BOX, None, {}),
    "ppo discrete": ("PPO", "MlpPolicy", [TERM, VECTOR], DISCRETE, None, {}),
    "a2c branches": ("A2C", "MlpPolicy", [TABLE], BRANCHES, None, {}),
    "sac": ("SAC", "MlpPolicy", [VECTOR], BOX, None, {}),
    "ppo gsde": ("PPO", "MlpPolicy", [VECTOR], BOX, None, {"use_sde": True}),
    "sac gsde": ("SAC", "MlpPolicy", [VECTOR], BOX, None, {"use_sde": True}),
    "ppo camera": ("PPO", "CnnPolicy", [CAMERA], BOX, None, SMALL_CNN),
    "sac camera": ("SAC", "CnnPolicy", [CAMERA], BOX, None, SMALL_CNN),
    "flat camera": ("PPO", "MlpPolicy", [CAMERA], BOX, None, {}),
    "untransposed bytes": ("PPO", "MlpPolicy", [CUBE], BOX, None, RAW_BYTES),
    "several": (
        "PPO",
        "MultiInputPolicy",
        [VECTOR, TERM, CAMERA, GRID],
        BRANCHES,
        None,
        {},
    ),
    "normalised": ("SAC", "MlpPolicy", [VECTOR], BOX, {"clip_obs": 1.0}, {}),
    "normalised camera": ("PPO", "MlpPolicy", [CAMERA], BOX, {}, {}),
    "partly normalised": (
        "PPO",
        "MultiInputPolicy",
        [VECTOR, CAMERA],
        BOX,
        {"norm_obs_keys": ["z_state"]},
        {},
    ),
    "normalised reward": ("PPO", "MlpPolicy", [VECTOR], BOX, {"norm_obs": False}, {}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_file_meets_unitys_rules_and_acts_as_predict_does(case, tmp_path):
    name, policy, sensors, actions, normalizing, options = CASES[case]
    env, path = game(sensors, actions), tmp_path / "theirs.onnx"
    theirs = vec_env.VecMonitor(to_sb3(env))
    theirs = theirs if normalizing is None else vec_env.VecNormalize(theirs, **normalizing)
    model = trained(name, policy, theirs, **options)
    ul.export_onnx(model, env, path)
    check_rules(path, ul.BehaviorSpec(sensors, actions))
    ul.export_onnx(model.policy, env, tmp_path / "policy.onnx")
    assert (tmp_path / "policy.onnx").read_bytes() == path.read_bytes()
    expected, given = both_actions(model, env, path)
    np.testing.assert_allclose(given, expected, atol=2e-4)
    assert len(np.unique(expected)) > 1


@pytest.mark.parametrize("case", ["ppo", "sac", "ppo gsde", "ppo discrete"])
def test_the_file_samples_as_the_policy_does(case, tmp_path):
    name, policy, _, actions, _, options = CASES[case]
    env = game([VECTOR], actions)
    model = trained(name, policy, to_sb3(env), **options)
    ul.export_onnx(model, env, tmp_path / "a.onnx")
    observations = np.full((4000, 5), 0.3, np.float32)
    if model.use_sde:
        model.policy.reset_noise(len(observations))
    expected = model.predict(observations)[0].reshape(4000, -1)
    ours = ul.OnnxPolicy(tmp_path / "a.onnx")(observations)
    given = np.hstack([ours.continuous, ours.discrete])
    for statistic in (np.mean, np.std):
        np.testing.assert_allclose(statistic(given, axis=0), statistic(expected, axis=0), atol=0.07)


def test_exporting_leaves_the_model_and_its_random_numbers_alone(tmp_path):
    env = game([VECTOR], BOX)
    model = trained("PPO", "MlpPolicy", to_sb3(env))
    before = torch.get_rng_state(), model.policy.training, repr(model.policy)
    ul.export_onnx(model, env, tmp_path / "a.onnx")
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1:] == (model.policy.training, repr(model.policy))


@pytest.mark.parametrize("name", ["PPO", "SAC"])
def test_other_bounds_become_an_agents(name, tmp_path):
    model, env = trained(name, "MlpPolicy", "Pendulum-v1"), ul.open("gymnasium:Pendulum-v1")
    with pytest.warns(ul.UnityLabWarning, match="-1 for the lower bound"):
        ul.export_onnx(model, env, tmp_path / "a.onnx")
    observations = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)
    given = ul.OnnxPolicy(tmp_path / "a.onnx", deterministic=True)(observations).continuous
    np.testing.assert_allclose(2 * given, model.predict(observations, deterministic=True)[0], atol=1e-4)


def test_a_save_needs_its_normaliser_back(tmp_path):
    env = game([VECTOR], BOX)
    theirs = vec_env.VecNormalize(to_sb3(env))
    trained("PPO", "MlpPolicy", theirs).save(tmp_path / "model")
    theirs.save(tmp_path / "statistics")
    model = sb3.PPO.load(tmp_path / "model")
    with pytest.raises(ul.UnityLabError, match="trained under VecNormalize"):
        ul.export_onnx(model, env, tmp_path / "a.onnx")
    model.set_env(vec_env.VecNormalize.load(tmp_path / "statistics", to_sb3(env)))
    ul.export_onnx(model, env, tmp_path / "a.onnx")
    np.testing.assert_allclose(*both_actions(model, env, tmp_path / "a.onnx"), atol=1e-4)


def test_a_wrapper_that_the_file_lacks_is_named(tmp_path):
    env = game([VECTOR], BOX, agents=1)
    model = trained("PPO", "MlpPolicy", gymnasium.wrappers.NormalizeObservation(to_gymnasium(env)))
    with pytest.warns(ul.UnityLabWarning, match="leaves out what NormalizeObservation did"):
        ul.export_onnx(model, env, tmp_path / "a.onnx")


def test_what_cannot_be_exported_is_explained(tmp_path):
    class Contrary(sb3.ppo.MlpPolicy):
        def _predict(self, observation, deterministic=False):
            return super()._predict(observation, deterministic) + 0.5

    env, choosing = game([VECTOR], BOX), game([VECTOR], DISCRETE)
    renamed = game([ul.ObservationSpec((5,), name="other"), TABLE], BOX)
    for model, target, message in [
        (sb3.DQN("MlpPolicy", to_sb3(choosing), buffer_size=8), choosing, "PPO, A2C and SAC .* not DQN"),
        (sb3.TD3("MlpPolicy", to_sb3(env), buffer_size=8).policy, env, "not TD3Policy"),
        (sb3.PPO(Contrary, to_sb3(env)), env, "Contrary acts otherwise"),
        (sb3.PPO("MlpPolicy", to_sb3(env)), choosing, "The actions differ"),
        (sb3.PPO("MlpPolicy", vec_env.VecFrameStack(to_sb3(env), 3)), env, "3 frames in the policy"),
        (sb3.PPO("MlpPolicy", "FrozenLake-v1"), choosing, "no observations like Discrete"),
        (
            sb3.PPO("MultiInputPolicy", to_sb3(game([VECTOR, TABLE], BOX))),
            renamed,
            "takes the sensors .*z_state",
        ),
    ]:
        with pytest.raises(ul.UnityLabError, match=message), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The file leaves out what VecFrameStack")
            ul.export_onnx(model, target, tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_exporting_does_not_import_it():
    code = "import sys, unitylab as ul; ul.export_onnx; assert 'stable_baselines3' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
