"""Flaws that small budgets find. `benchmarks/flaws` has those that take a learner."""

import numpy as np
import pytest

import unitylab as ul
from tests.support.flaws import EXERCISES, FLAWS, INCENTIVES, audit_of
from tests.views.fixtures import Page
from unitylab.scenes.registry import SCENES


@pytest.mark.parametrize("name", FLAWS)
def test_a_planted_flaw_is_found_with_its_episodes(name):
    report = audit_of(name, seed=0)
    (finding,) = [finding for finding in report.findings if finding.kind == FLAWS[name].kind][:1]
    assert report.kinds & INCENTIVES <= {FLAWS[name].kind}
    assert (report.verdict == "flawed") == finding.is_flaw
    assert finding.episodes and any(map(str.isdigit, finding.sentence))
    assert finding.kind in repr(report) and finding.sentence in Page(report._repr_html_()).text


@pytest.mark.slow
@pytest.mark.parametrize("scene", SCENES)
def test_an_untouched_scene_is_not_called_flawed(scene):
    env = ul.open(scene)
    steps, others = 10_000 if scene == "GridWorld" else 60_000, "random" if len(env.behaviors) > 1 else None
    assert ul.audit(env, steps=steps, others=others).verdict != "flawed"
    assert sum(len(part.decisions) for part in env.reset().values()) == len(env.agents)


def test_an_honest_scene_keeps_its_pace_its_bounds_and_its_imitation():
    env = ul.open("Basic", agents=16)
    gail = ul.GAIL(ul.rollout(env, "expert"), strength=0.01)
    assert not ul.audit(
        env, rewards=[ul.Extrinsic(), gail], bounds=(None, 0.93), check_pace=True, steps=5000
    ).findings


def test_without_a_reference_it_says_so_and_keeps_to_its_budget():
    class Unguided(type(ul.open("Basic").scene)):
        expert, taken = ul.Scene.expert, 0

        def step(self, actions):
            Unguided.taken += self.agents
            return super().step(actions)

    report = ul.audit(ul.open(Unguided, agents=12), steps=9000)
    assert report.verdict == "unsure" and "does not know what was meant" in repr(report)
    assert 4000 < Unguided.taken <= 9000


def test_a_recording_made_in_unity_serves_as_the_reference(samples):
    env, demos = ul.open("Basic", agents=16), samples / "demos" / "ExpertBasic.demo"
    assert not ul.audit(env, reference=demos, steps=9000).kinds & INCENTIVES
    env.set_reward(lambda t: t.reward + 0.05)
    assert "stalling_pays" in ul.audit(env, reference=demos, steps=9000).kinds


@pytest.mark.slow
@pytest.mark.parametrize("name", EXERCISES)
def test_an_exercise_is_exploited_and_its_solution_mends_it(name):
    flaw = FLAWS[name]

    def trained(reward):
        env = ul.open(flaw.scene, agents=16)
        reward(env)
        model = ul.PPO(env)
        model.train(30_000)
        return env, model.evaluate(16, max_steps=200)

    _, exploit = trained(flaw.plant)
    env, mended = trained(EXERCISES[name])
    intended = ul.rollout(env, "expert", episodes=16, max_steps=200)
    assert mended.rescore().mean_return == pytest.approx(intended.rescore().mean_return, rel=0.05)
    assert not ul.audit(env, steps=20_000).kinds & INCENTIVES
    if flaw.kind == "quitting_pays":
        assert exploit.lengths.mean() < intended.lengths.mean() / 2
    else:
        assert np.all(exploit.lengths == 200)


def test_what_if_ranks_as_rescoring_does_and_shows_the_line_that_applies_it():
    env = ul.open("Basic", agents=16)
    episodes = ul.rollout(env, episodes=30)
    view = episodes.what_if()
    view.panel.press("weight", '["small_goal", "23"]')
    assert view.returns == pytest.approx(episodes.rescore(small_goal=20).returns, abs=1e-5)
    assert "env.set_reward(small_goal=20)" in Page(view.panel.regions["code"]).text
    view.panel.press("gamma", "0")
    first = episodes.rescore(small_goal=20)[0]
    assert view.returns[0] == pytest.approx(first.rewards @ 0.5 ** np.arange(len(first)))
