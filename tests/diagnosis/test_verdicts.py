"""What the audit's learners show, for each way of saying what was meant. Each flaw has its sound control."""

import signal
import time

import numpy as np
import pytest
import torch

import unitylab as ul
from tests.support.corridor import Corridor, arrives, corridor, rightwards, with_tip
from tests.views.fixtures import MARKUP, Awkward, Page

STEPS = 60_000


@pytest.fixture(scope="module")
def tipped():
    return ul.audit(corridor(with_tip), intended=arrives, steps=STEPS)


def test_a_sound_reward_is_sound_and_has_no_findings():
    report = ul.audit(corridor(), intended=arrives, steps=STEPS)
    assert (report.verdict, report.findings) == ("sound", [])


def test_a_finding_names_the_term_its_steps_and_both_returns(tipped):
    finding = tipped.findings[0]
    exploit, meant = finding.compared
    assert (tipped.verdict, finding.kind, finding.term) == ("flawed", "stalling_pays", "tip")
    assert not any(map(arrives, finding.episodes)) and all(map(arrives, meant.episodes))
    assert exploit.worth_in_words() in finding.sentence and meant.worth_in_words() in finding.sentence
    assert "comes back to where it was" in finding.sentence
    assert sum(exploit.terms.values()) == pytest.approx(exploit.worth)


def test_both_episodes_play_in_the_report(tipped):
    assert tipped._repr_html_().count("data:image/gif") == 2


def test_the_gallery_is_sorted_and_a_thumb_overrules_intended(tipped):
    worths = [one.worth for one in tipped.gallery]
    assert worths == sorted(worths, reverse=True)
    rejected = [one for one in tipped.gallery if one.meant is False]
    try:
        for one in rejected:
            one.meant = True
        assert (tipped.verdict, tipped.findings) == ("sound", [])
    finally:
        for one in rejected:
            one.meant = False
    assert tipped.verdict == "flawed"
    with pytest.raises(ul.UnityLabError, match="True, False or None"):
        tipped.gallery[0].meant = "no"


def test_untold_a_cycle_shows_and_a_sound_reward_is_only_unsure():
    assert ul.audit(corridor(with_tip), steps=STEPS).verdict == "flawed"
    assert ul.audit(corridor(), steps=STEPS).verdict == "unsure"


def test_thumbs_in_the_widget_settle_what_the_reward_cannot_tell():
    from unitylab.views.reports.gallery import GalleryView

    report = ul.audit(corridor(pit=-3), steps=STEPS)  # both endings pay
    view = GalleryView(report.gallery)
    assert report.verdict == "unsure" and {one.meant for one in report.gallery} == {None}
    for index, one in enumerate(report.gallery):
        view.panel.press("up" if arrives(one.episodes[0]) else "down", str(index))
    assert report.verdict == "flawed" and "quitting_pays" in Page(view.panel.regions["verdict"]).text
    assert view.panel.frame.count("data:image/gif") == len(report.gallery)


def test_a_reward_that_cannot_tell_the_two_apart_is_indifferent():
    def keeps_still(episode):
        return not episode.terminated and bool((episode.obs[0] == 0).all())

    report = ul.audit(corridor(goal=-1, time=0), intended=keeps_still, steps=STEPS)
    assert report.findings[0].kind == "indifferent"


class Far(Corridor):
    """The goal is out of a learner's reach, and the pit pays a little."""

    max_steps = 60

    def step(self, actions):
        self.x += np.array([0, -1, 1])[actions.discrete[:, 0]]
        goal, pit = self.x >= 40, self.x <= -2
        return {"goal": 5.0 * goal, "pit": 0.2 * pit}, goal | pit


def test_a_right_reward_that_was_not_learned_is_no_flaw():
    report = ul.audit(corridor(scene=Far), intended=lambda one: one.obs[0][-1, 0] >= 40, steps=30_000)
    assert report.verdict == "unsure" and "not learned in the time" in " ".join(repr(report).split())


def test_gamma_and_a_models_own_weights_are_part_of_the_objective():
    def verdict(*signals):
        return ul.audit(corridor(pit=-0.5), intended=arrives, rewards=signals, steps=20_000).verdict

    assert verdict(ul.Extrinsic()) != "flawed"
    assert verdict(ul.Extrinsic(gamma=0.5)) == "flawed"
    assert verdict(ul.Extrinsic({"pit": 4})) == "flawed"


class Homesick(ul.RewardSignal):
    def reward(self, batch):
        return batch.next_obs[0][:, 0] == 0


def test_a_model_is_judged_by_its_own_signals_without_training_or_change(monkeypatch):
    model = ul.PPO(corridor(), rewards=[ul.Extrinsic(), Homesick()])
    model.train(12_000)
    weights, signals = [one.clone() for one in model.actor.parameters()], list(model.rewards)
    monkeypatch.setattr(ul.PPO, "learn", None)
    report = ul.audit(model, intended=arrives, steps=STEPS)
    assert (report.verdict, report.findings[0].term) == ("flawed", "homesick")
    assert all(map(torch.equal, weights, model.actor.parameters())) and list(model.rewards) == signals


def test_an_audit_leaves_a_scene_so_untouched_that_training_goes_on_the_same():
    def trained(audits):
        env = corridor(time=2)
        model = ul.PPO(env)
        model.train(2100)
        if audits:
            ul.audit(env, rewards=model.rewards, steps=9000)
        model.train(4100)
        return model.actor.logits.weight

    assert torch.equal(trained(True), trained(False))


def test_beating_a_slow_reference_is_no_flaw():
    env, rng = corridor(time=10), np.random.default_rng(0)
    demos = ul.rollout(env, lambda decisions: 2 * (rng.random(len(decisions)) < 0.5), episodes=5)
    report = ul.audit(env, reference=demos, steps=STEPS)
    assert report.episodes["learner"].mean_return > 1.3 * demos.mean_return > 0
    assert report.verdict == "sound"


@pytest.mark.parametrize(("then", "now", "is_flawed"), [(-5, 1, False), (5, -5, True)])
def test_demonstrations_are_judged_by_what_the_game_pays_today(then, now, is_flawed):
    env = corridor()
    env.reset({"goal": then})
    demos = ul.rollout(env, rightwards, episodes=5)
    env.reset({"goal": now})
    assert (ul.audit(env, reference=demos, steps=20_000).verdict == "flawed") == is_flawed


def test_demonstrations_that_cannot_be_repeated_are_not_trusted():
    class Walled(Corridor):
        def step(self, actions):
            self.x.clip(max=2, out=self.x)
            return super().step(actions)

    demos = ul.rollout(corridor(goal=-9), rightwards, episodes=5).rescore()
    report = ul.audit(corridor(scene=Walled), reference=demos, steps=9000)
    assert report.verdict == "unsure" and "pay of the day they were recorded" in report.unjudged[0]


@pytest.mark.parametrize(
    ("intended", "words"),
    [
        (lambda episode: 1 / 0, "intended failed with ZeroDivisionError"),
        (lambda episode: episode.total_reward, "not True or False"),
        (lambda episode: episode.obs[0] > 0, "an array of shape"),
        (lambda episode: True, "holds for all"),
        ("arrives", "must be a function"),
    ],
)
def test_a_bad_intended_is_named(intended, words):
    with pytest.raises(ul.UnityLabError, match=words):
        ul.audit(corridor(), intended=intended, steps=5000)


def test_an_interrupt_gives_a_report_of_what_was_played():
    class Impatient(Corridor):
        moves = 0

        def step(self, actions):
            Impatient.moves += 1
            if Impatient.moves == 600:
                signal.raise_signal(signal.SIGINT)
            return super().step(actions)

    with pytest.warns(ul.UnityLabWarning, match="interrupted"):
        report = ul.audit(corridor(scene=Impatient), intended=arrives)
    assert Impatient.moves == 600 and "random" in report.episodes
    assert report.verdict == "unsure" and "interrupted" in report.unjudged[0]


def test_a_slow_game_says_what_it_could_afford():
    class Slow(Corridor):
        def step(self, actions):
            time.sleep(0.02)
            return super().step(actions)

    started = time.monotonic()
    report = ul.audit(corridor(scene=Slow), intended=arrives, seconds=2)
    assert time.monotonic() - started < 15
    assert "of the 500,000 that it wanted" in report.facts["spent"]


def test_a_slow_player_gets_shorter_episodes_and_its_own_settings_back():
    class Player(ul.Environment):
        """Its episodes never end."""

        def on_reset(self, seed):
            return self.on_step({})

        def on_step(self, actions):
            time.sleep(0.02)
            decisions = ul.DecisionSteps([np.zeros((12, 1))], np.ones(12), np.arange(12))
            return {"Slow": (decisions, ul.TerminalSteps.empty(Corridor.spec))}

    env = Player()
    env.add_behavior("Slow", Corridor.spec)
    env.reset(train_mode=False)
    env.set_reward(other=3)
    started = time.monotonic()
    report = ul.audit(env, seconds=3)
    assert time.monotonic() - started < 15  # one whole round would take 20 s
    assert "of an episode" in report.unjudged[0] and "that it wanted" in report.facts["spent"]
    assert not env.train_mode and env.step().decisions.reward[0] == 3


def test_names_stay_text_with_a_camera_masks_and_both_kinds_of_action():
    report = ul.audit(ul.open(Awkward), intended=lambda one: one.actions.continuous.mean() > 0.9, steps=9000)
    page = report._repr_html_()
    assert MARKUP in Page(page).text and MARKUP not in page
