"""The real ML-Agents drives our player and reads our recordings."""

import json
import sys

import numpy as np
import pytest

import unitylab as ul
from tests.cli.helpers import Mirror, free_port, write_build
from tests.support import ROOT
from tests.support.peer import run_in_peer

pytestmark = pytest.mark.slow

SEED, STEPS = 7, 120
DRIVE = f"""
import json, sys
import numpy as np
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel

parameters = EnvironmentParametersChannel()
for method, arguments in json.loads(sys.argv[3]):
    getattr(parameters, method)(*arguments)
env = UnityEnvironment(
    sys.argv[1], base_port=int(sys.argv[2]), seed={SEED}, no_graphics=True, side_channels=[parameters]
)
np.random.seed(0)
seen = []
try:
    env.reset()
    ((name, spec),) = env.behavior_specs.items()
    for _ in range({STEPS}):
        decisions, terminals = env.get_steps(name)
        actions = spec.action_spec.random_action(len(decisions))
        for branch, forbidden in enumerate(decisions.action_mask or []):
            actions.discrete[forbidden[np.arange(len(decisions)), actions.discrete[:, branch]], branch] = 0
        halves = actions.continuous, actions.discrete
        seen.append(dict(name=name, decisions=vars(decisions), terminals=vars(terminals), actions=halves))
        env.set_actions(name, actions)
        env.step()
finally:
    env.close()
with open("seen.json", "w") as file:
    json.dump(seen, file, default=np.ndarray.tolist)
"""
LOAD_DEMO = """
import json
import numpy as np
from mlagents.trainers.buffer import BufferKey
from mlagents.trainers.demo_loader import demo_to_buffer
from mlagents.trainers.trajectory import ObsUtil

spec, buffer = demo_to_buffer("Ours.demo", 1)
read = {key.name: np.array(buffer[key]) for key in BufferKey if key in buffer}
read["obs"] = [np.array(sensor) for sensor in ObsUtil.from_buffer(buffer, len(spec.observation_specs))]
read["spec"] = [sensor.shape for sensor in spec.observation_specs], spec.action_spec
with open("read.json", "w") as file:
    json.dump(read, file, default=np.ndarray.tolist)
"""


def assert_same(theirs, ours):
    """Exactly, apart from the last bit of a pixel's byte / 255."""
    theirs = np.array(theirs, ours.dtype).reshape(ours.shape if not len(theirs) else np.shape(theirs))
    assert theirs.shape == ours.shape
    np.testing.assert_allclose(theirs, ours, rtol=0, atol=1e-7 if ours.ndim == 4 else 0)


def drive_both(peer, build, env, calls=()):
    """Replay what ML-Agents did with `build` in `env`, step for step. Returns the kinds of ending met."""
    run_in_peer(peer, DRIVE, build, free_port(), json.dumps(calls), cwd=build.parent)
    seen, endings = json.loads((build.parent / "seen.json").read_text()), set()
    assert len(seen) == STEPS
    for step in seen:
        decisions, terminals = env.steps[step["name"]]
        for theirs, ours in [(step["decisions"], decisions), (step["terminals"], terminals)]:
            for their_sensor, our_sensor in zip(theirs["obs"], ours.obs, strict=True):
                assert_same(their_sensor, our_sensor)
            assert_same(theirs["reward"], ours.reward)
            assert_same(theirs["agent_id"], ours.agent_id)
        assert step["terminals"]["interrupted"] == terminals.interrupted.tolist()
        if decisions.action_mask is not None:
            assert step["decisions"]["action_mask"] == [mask.tolist() for mask in decisions.action_mask]
        endings.update(terminals.interrupted.tolist())
        env.step(ul.ActionTuple(*step["actions"]))
    return endings


def test_continuous_actions_with_parameters(peer, tmp_path):
    calls = [
        ("set_float_parameter", ["gravity", 15]),
        ("set_multirangeuniform_sampler_parameters", ["scale", [(0.5, 0.75), (1.5, 2)], 1]),
        ("set_gaussian_sampler_parameters", ["mass", 2, 0.25, 1]),
        ("set_uniform_sampler_parameters", ["wind", 0, 1, 1]),
    ]
    env = ul.open("3DBall")
    config = {"gravity": 15, "scale": ul.MultiRange([(0.5, 0.75), (1.5, 2)]), "mass": ul.Gaussian(2, 0.25)}
    env.reset(config, seed=SEED)
    assert drive_both(peer, write_build(tmp_path, "3DBall"), env, calls) == {False}


def test_discrete_actions(peer, tmp_path):
    build = write_build(tmp_path, "Basic", "--agents", "5")
    assert drive_both(peer, build, ul.open("Basic", agents=5, seed=SEED)) == {False}


def test_cameras_masks_and_hybrid_actions(peer, tmp_path):
    build = tmp_path / "Mirror.x86_64"
    build.write_text(
        f"#!{sys.executable}\n"
        f"import sys; sys.path.insert(0, {str(ROOT)!r})\n"
        "from tests.cli.helpers import Mirror\n"
        "from unitylab.cli.player.serving import serve\n"
        "serve(Mirror, int(sys.argv[sys.argv.index('--mlagents-port') + 1]))\n"
    )
    build.chmod(0o755)
    assert drive_both(peer, build, ul.open(Mirror, seed=SEED)) == {False, True}


def test_mlagents_learn_trains_on_a_build(peer, tmp_path):
    settings = {"trainer_type": "ppo", "max_steps": 1200, "summary_freq": 600}
    settings["hyperparameters"] = {"batch_size": 64, "buffer_size": 512}
    (tmp_path / "config.yaml").write_text(json.dumps({"behaviors": {"3DBall": settings}}))
    options = ["--env", write_build(tmp_path, "3DBall"), "--base-port", free_port(), "--no-graphics"]
    run_in_peer(
        peer, "from mlagents.trainers.learn import main; main()", "config.yaml", *options, cwd=tmp_path
    )
    results = tmp_path / "results" / "ppo"
    assert (results / "3DBall.onnx").stat().st_size > 0
    assert "Python closed" in (results / "run_logs" / "Player-0.log").read_text()


@pytest.mark.parametrize("scene", ["3DBall", "Basic", Mirror])
def test_mlagents_reads_our_demo(peer, tmp_path, scene):
    episodes = ul.rollout(ul.open(scene), "random", episodes=3, seed=0)
    ul.save_demo(episodes, tmp_path / "Ours.demo")
    run_in_peer(peer, LOAD_DEMO, cwd=tmp_path)
    read = json.loads((tmp_path / "read.json").read_text())

    sensors, actions = episodes.spec.observation_specs, episodes.spec.action_spec
    shapes = [list(sensor.shape) for sensor in sensors]
    assert read["spec"] == [shapes, [actions.continuous_size, list(actions.discrete_branches)]]
    # Its loader makes a row of every record but the last, so one more row lies between two episodes.
    first = 0
    for episode in episodes:
        rows = slice(first, first + len(episode))
        for theirs, ours in zip(read["obs"], episode.obs, strict=True):
            assert_same(theirs[rows], ours[:-1])
        assert_same(read["ENVIRONMENT_REWARDS"][rows], episode.rewards)
        assert read["DONE"][rows] == [False] * (len(episode) - 1) + [True]
        # It pairs an observation with the action that led to it, in our recordings as in Unity's.
        for key, ours in [("CONTINUOUS", episode.actions.continuous), ("DISCRETE", episode.actions.discrete)]:
            if ours.size:
                assert_same(read[f"{key}_ACTION"][rows], np.vstack([0 * ours[:1], ours[:-1]]))
        first = rows.stop + 1
    assert len(read["DONE"]) == first - 1
