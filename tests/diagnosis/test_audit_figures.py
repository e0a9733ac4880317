"""The audit compares like with like, and its advice can be followed as it stands."""

import re

import numpy as np
import pytest

import unitylab as ul
from tests.support.flaws import INCENTIVES, Ledge
from tests.views.fixtures import Page


class Tightrope(Ledge):
    """Standing still pays for as long as it lasts, and any step is a fall."""

    max_steps = 200

    def step(self, actions):
        return {"balance": 1.0, "never": 0.0}, actions.discrete[:, 0] > 0

    def expert(self):
        return np.zeros(self.agents, int)


def test_demonstrations_that_outlast_the_audit_still_show_a_task_of_lasting():
    env = ul.open(Tightrope, agents=12)
    demos = ul.rollout(env, "expert", episodes=5) + ul.rollout(env, "random", episodes=1)
    assert not ul.audit(env, reference=demos, steps=1500).kinds & INCENTIVES


def test_the_stub_at_the_end_of_a_recording_does_not_lower_the_bar():
    env = ul.open("Basic", agents=16)
    env.set_reward(small_goal=6)  # 0.57 against 0.93
    whole = ul.rollout(env, "expert", episodes=1)
    report = ul.audit(env, reference=whole + whole.trim(stop=2), steps=5000)
    assert report.episodes["reference"].mean_return == pytest.approx(0.93)
    assert not report.kinds & INCENTIVES
    assert "reference 1 7 100% 0.93 random" in Page(report._repr_html_()).text  # one episode gives no s.e.


@pytest.mark.parametrize("scale", [1e-10, 1e-6, 1e6])
def test_findings_do_not_depend_on_the_rewards_units(scale):
    env = ul.open("Basic", agents=16)
    env.set_reward(step=scale, small_goal=scale, large_goal=scale)
    assert not ul.audit(env, steps=5000).findings
    env.set_reward(step=-5 * scale, small_goal=scale, large_goal=scale)
    assert "stalling_pays" in ul.audit(env, steps=5000).kinds


def test_the_weight_advised_for_a_swamped_term_mends_it():
    env = ul.open("Basic", agents=16)
    env.set_reward(small_goal=1e-4)
    (finding,) = ul.audit(env, steps=5000).findings
    env.set_reward(small_goal=float(re.search(r"near ([\d.]*\d)", finding.remedy)[1]))
    assert not ul.audit(env, steps=5000).findings


def test_what_was_never_seen_is_not_called_impossible():
    (finding,) = ul.audit(ul.open(Tightrope), steps=5000).findings
    assert f"under {300 / len(finding.episodes):.2g}% (95% confidence)" in finding.sentence


def test_imitation_without_a_sign_has_no_bias():
    env = ul.open(Tightrope, agents=12)
    signal = ul.GAIL(ul.rollout(env, "expert", episodes=2))
    assert "imitation_bias" not in ul.audit(env, rewards=[signal], steps=1000).kinds
