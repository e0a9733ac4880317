"""`callback=`, `model.log` and `others=`."""

import asyncio

import numpy as np
import pytest

import unitylab as ul
from tests.support.mocks import Staggered
from tests.support.puzzles import drift
from tests.support.training import SMALL, same_weights


def small(**options):
    return ul.PPO(ul.open(drift()), **SMALL, **options)


def test_a_callback_hears_each_update_and_only_false_stops_it():
    model, answers = small(), iter([None, 0, True, np.False_, None])

    def callback(one):
        one.log(seen=len(one.history))
        return next(answers)

    model.train(10_000, callback=callback)
    assert (model.history["seen"].tolist(), model.steps) == ([1, 2, 3, 4], 512)
    assert "seen" in model.history.logged
    model.train(128)
    unbroken = small()
    unbroken.train(640)
    assert same_weights(model, unbroken)


def test_a_callback_that_raises_is_named_and_the_update_is_kept():
    def measure(model):
        return 1 / 0

    model, unbroken = small(), small()
    with pytest.raises(ul.UnityLabError, match="callback measure failed with ZeroDivisionError"):
        model.train(1000, callback=measure)
    with pytest.raises(ul.UnityLabError, match="cannot train the model that is calling it"):
        model.train(1000, callback=lambda one: one.train(10))
    unbroken.train(256)
    assert same_weights(model, unbroken)


@pytest.mark.parametrize(
    ("figures", "message"), [({"a": [1, 2]}, "single numbers"), ({"steps": 1}, "another name")]
)
def test_what_cannot_be_logged_is_refused(figures, message):
    with pytest.raises(ul.UnityLabError, match=message):
        small().log(**figures)


def test_a_callback_in_the_background_may_evaluate_and_set_parameters():
    lessons = ul.Curriculum(wind=[ul.Lesson(0.5)])
    model, plain, winds = small(curriculum=lessons), small(), []

    def callback(one):
        winds.append((one.env.scene.params["wind"][0], one.env.parameters["wind"]))
        one.log(score=one.evaluate(2).mean_return)
        one.env.reset({"wind": len(one.history) / 8})
        return len(one.history) < 3

    async def cells():
        for one in (model, plain):
            run = one.start(callback=callback)
            while run.state == "running":
                await asyncio.sleep(0)
            assert (run.state, len(one.history["score"])) == ("finished", 3)

    asyncio.run(cells())
    assert winds == [(0.5, 0), (0.5, 0.125), (0.5, 0.25), (0, 0), (0.125, 0.125), (0.25, 0.25)]


def test_cloning_runs_in_the_background_once_at_a_time():
    model = ul.BC(ul.rollout(ul.open(drift()), "expert"), network=ul.Network(8))

    async def cells():
        first, second = model.start(), model.start(callback=lambda one: len(one.history) < 2)
        while second.state == "running":
            await asyncio.sleep(0)
        return first.state, second.state, len(model.history)

    assert asyncio.run(cells()) == ("stopped", "finished", 2)


def red_and_blue():
    env = Staggered(periods=(1, 2, 3) * 2, lengths=(4, 5, 6) * 2, behaviors=("Red?team=0", "Blue?team=1"))
    env.reset()
    return ul.PPO(env, "Red", **SMALL), ul.PPO(env, "Blue", **SMALL)


def counting(model):
    calls = []
    model.actor.register_forward_hook(lambda *_: calls.append(1))
    return calls


def test_evaluate_needs_others_or_uses_those_that_it_trained_with():
    red, blue = red_and_blue()
    calls = counting(blue)
    red.train(128)
    with pytest.raises(ul.UnityLabError, match="others="):
        red.evaluate(2)
    red.evaluate(2, others="idle")
    assert not calls
    ul.train([red, blue], 128)
    for one in (red, red.fork()):
        calls.clear()
        one.evaluate(2)
        assert calls


@pytest.mark.filterwarnings("ignore:.*too few")
def test_an_opponent_plays_without_learning_and_goes_on_from_call_to_call():
    seen = []
    for pieces in ([256], [100, 156]):
        red, blue = red_and_blue()
        actions, act = [], red.env.on_step
        red.env.on_step = lambda given, act=act, actions=actions: (
            actions.append(given["Blue?team=1"].continuous) or act(given)
        )
        for steps in pieces:
            red.train(steps, others={"Blue": blue})
        seen.append(np.concatenate(actions))
        assert blue.steps == 0
    assert seen[0].any() and np.array_equal(*seen)
