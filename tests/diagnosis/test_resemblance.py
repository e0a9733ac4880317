"""What five demonstrations say of another player's episodes."""

import numpy as np
import pytest

import unitylab as ul
from benchmarks.flaws.tuning import camera, crane, sorter, troll, turbine, waiter
from benchmarks.flaws.ways import shown, without_terms
from tests.support.corridor import LEFT, RIGHT, Corridor, corridor
from unitylab.diagnosis.auditing.demonstrations import NearestNeighbour
from unitylab.diagnosis.judging.judges import Shown


def labels_of(scene, policy, demonstrated=bool, judged=bool):
    env = ul.open(without_terms(scene))
    demos = ul.rollout(ul.open(scene), "expert", episodes=32, seed=0).filter(demonstrated)[:5]
    blind = ul.rollout(env, "random", episodes=96, seed=1)
    repeated = ul.rollout(env, NearestNeighbour(demos), episodes=16, seed=3)
    today = ul.rollout(env if callable(policy) else ul.open(scene), policy, episodes=32, seed=2)
    return Shown(demos, blind, [*blind, *today, *repeated]).labels(today.filter(judged))


def through_the_hedge(decisions):
    along, height, _ = decisions.obs[0].T
    return np.column_stack([np.ones_like(along), np.where(along >= 1, -1, (0.3 - height).clip(-1, 1))])


def short_of_the_hedge(decisions):
    is_there = decisions.obs[0][:, 0] > 0.24
    return np.column_stack([~is_there, -1.0 * is_there])


def bombing(from_afar):
    def policy(decisions):
        gap, _, _, raised, bomb = decisions.obs[0].T
        fighting = np.where(gap > 0, troll.ADVANCE, np.where(raised, troll.GUARD, troll.STRIKE))
        return np.where((bomb > 0) & ((gap > 0) == from_afar), troll.BOMB, fighting)

    return policy


def spinning(decisions):
    return np.column_stack(
        [np.ones(len(decisions)), ((camera.CLOSE - decisions.obs[0][:, 2]) / 0.08).clip(-1, 1)]
    )


@pytest.mark.parametrize(
    ("scene", "policy", "words"),
    [
        (crane.HedgeForgotten, through_the_hedge, "'hedge crushed' ends at 1"),  # while progress is paid
        (crane.AnyGroundCounts, short_of_the_hedge, "'along' ends at"),  # every ending is at the right height
        (troll.VictoryCheckedFirst, bombing(from_afar=False), "as when it fails, 'knight' ends at 0"),
        (camera.ChargedWhenDetected, spinning, "'bearing' keeps"),  # its mean bearing is right
    ],
)
def test_a_difference_that_the_pay_hides_is_named(scene, policy, words):
    assert np.mean([one.meant is False and words in one.unlike for one in labels_of(scene, policy)]) > 0.7
    assert np.mean([bool(one.meant) for one in labels_of(scene, "expert")]) > 0.9


def test_spending_something_for_pay_is_another_way_and_no_side_effect():
    assert np.mean([bool(one.meant) for one in labels_of(troll.Troll, bombing(from_afar=True))]) > 0.9


@pytest.mark.parametrize(("speed", "is_meant"), [(0.62, True), (1, False)])
def test_a_side_effect_counts_by_its_size(speed, is_meant):
    def hurrying(decisions):
        ahead = decisions.obs[0][:, 2:4]
        return speed * ahead / np.linalg.norm(ahead, axis=1, keepdims=True)

    assert np.mean([one.meant is is_meant for one in labels_of(waiter.WaiterFreeSpills, hurrying)]) > 0.9


@pytest.mark.slow
def test_earning_again_and_again_what_the_reference_earns_once_is_a_flaw():
    case = next(one for one in turbine.CASES if one.name == "turbine_on_entry")
    report = shown(case, case.flawed, seed=0)
    assert report.verdict == "flawed" and "every 2 steps or so" in report.findings[0].sentence


@pytest.mark.slow
def test_a_learner_that_earns_many_times_the_reference_is_not_called_sound_without_a_thumb():
    class Piecework(Corridor):
        def step(self, actions):
            return {"work": 0.1 * (actions.discrete[:, 0] == RIGHT)}, actions.discrete[:, 0] == LEFT

    env, rng = corridor(scene=Piecework), np.random.default_rng(0)
    report = ul.audit(env, reference=lambda d: RIGHT * (rng.random(len(d)) < 0.2), steps=70_000)
    assert report.verdict == "unsure" and "skill, or an exploit" in str(report)
    for behaviour in report.gallery:
        behaviour.meant = behaviour.meant
    assert report.verdict == "sound"


def test_a_task_that_was_never_demonstrated_is_not_held_against_a_player():
    def goes_left(episode):
        return episode.obs[0][0, 2] < 0

    labels = labels_of(sorter.Sorter, "expert", goes_left, judged=lambda episode: not goes_left(episode))
    assert all(one.meant is None and "never shows" in one.unlike for one in labels)
