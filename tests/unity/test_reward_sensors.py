"""Terms that a game reports through sensors named reward/<term>."""

import sys

import numpy as np
import pytest

import unitylab as ul
from tests.support import ROOT
from tests.support.training import SMALL


class Tipped(ul.Scene):
    """Pays a tip that a sensor reports, and a fee that none does."""

    spec = ul.BehaviorSpec(
        [ul.ObservationSpec((1,), name="reward/tip"), ul.ObservationSpec((1,), name="clock")],
        ul.ActionSpec(1),
    )
    default_agents = 4
    max_steps = 3

    def setup(self):
        self.tip = np.zeros(self.agents)

    def reset(self, agents):
        self.tip[agents] = 0

    def observe(self):
        return [self.tip[:, None], self.episode_step[:, None]]

    def step(self, actions):
        self.tip[:] = actions.continuous[:, 0]
        return {"tip": self.tip, "fee": -0.25}, False


SERVE = """
import sys
from unitylab.cli.main import main
from unitylab.scenes import registry
from tests.unity.test_reward_sensors import Tipped
import unitylab.scenes.twins.basic as home
home.Tipped, registry.SCENES["Tipped"] = Tipped, "basic.Tipped"
sys.exit(main(["player", "Tipped", *sys.argv[1:]]))
"""


@pytest.mark.parametrize(("notes", "rest"), [(False, "other"), (True, "fee")])
def test_terms_arrive_over_grpc_and_survive_a_recording(tmp_path, notes, rest):
    (tmp_path / "serve.py").write_text(SERVE)
    build = tmp_path / "Tipped.x86_64"
    build.write_text(f'#!/bin/sh\nPYTHONPATH="{ROOT}" exec "{sys.executable}" "{tmp_path}/serve.py" "$@"\n')
    build.chmod(0o755)
    with ul.open(build, graphics="none", notes=notes) as env:
        assert env.reward_terms == ["tip", rest]
        env.set_reward(tip=2)
        episodes = ul.rollout(env, episodes=4)
    ul.save_demo(episodes.rescore(), tmp_path / "tips.demo")
    for episode, loaded in zip(episodes, ul.load_demo(tmp_path / "tips.demo"), strict=True):
        assert episode.terms["tip"] == pytest.approx(2 * episode.actions.continuous[:, 0])
        assert episode.terms[rest] == pytest.approx([-0.25] * 3)
        assert loaded.terms["tip"] == pytest.approx(episode.actions.continuous[:, 0])


@pytest.mark.parametrize(
    "learner",
    [
        lambda env, rewards: ul.PPO(env, rewards=rewards, **SMALL),
        lambda env, rewards: ul.SAC(env, rewards=rewards, batch_size=16),
    ],
)
def test_no_network_sees_them_and_the_export_keeps_the_input(learner, tmp_path):
    onnx = pytest.importorskip("onnx")
    env = ul.open(Tipped)
    demos = ul.rollout(env, episodes=2)
    model = learner(env, [ul.Extrinsic(), ul.GAIL(demos), ul.Curiosity(), ul.RND()])
    model.train(256)
    other = demos.regroup(lambda obs: [obs[0] + 7, obs[1]], env.behaviors["Tipped"])
    first, second = (
        ul.inspect(episodes, model)._viewer.track.prediction(model) for episodes in (demos, other)
    )
    assert (first.actions.continuous == second.actions.continuous).all()
    for name in model.rewards.names:
        assert (first.values[name] == second.values[name]).all()
        assert (first.rewards[name] == second.rewards[name]).all()
    model.export_onnx(tmp_path / "tipped.onnx")
    assert [given.name for given in onnx.load(tmp_path / "tipped.onnx").graph.input][:2] == ["obs_0", "obs_1"]
