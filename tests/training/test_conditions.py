"""A model trains under what was set for it, and leaves nothing of it behind."""

import asyncio
import warnings
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unitylab as ul
from tests.support.puzzles import drift
from tests.support.training import Salary, same_weights

TINY = {"network": ul.Network(4, 1), "buffer_size": 32, "batch_size": 32, "num_epoch": 1}


class Wage(Salary):
    """Each step pays `pay` + `tip`. Episodes outlast a call, so one that is left open would show."""

    parameters = {"pay": 1.0, "tip": 0.0}
    limits = {"pay": (-100, 100)}
    max_steps = 25

    def step(self, actions):
        return {"pay": self.params["pay"], "tip": self.params["tip"]}, False


def tiny(env=None, **options):
    return ul.PPO(env or ul.open(Wage), **TINY, **options)


def lesson(value):
    return ul.Curriculum(pay=[ul.Lesson(value, threshold=1e9), ul.Lesson(50)])


def trains_on(model):
    """What a step pays the model as it learns."""
    model.train(32)
    return model.history[-1]["reward/extrinsic"]


def plays_on(model):
    return model.evaluate(1, max_steps=2)[0].rewards[0]


def tripled(batch):
    return 3 * batch.reward


@pytest.fixture
def saved(tmp_path):
    def save(config=None, fn=None, **weights):
        env = ul.open(Wage)
        env.reset(config)
        env.set_reward(fn, **weights)
        model = tiny(env)
        model.train(32)
        model.save(tmp_path / "a.ul")
        return tmp_path / "a.ul"

    return save


def test_weights_and_parameters_come_back_for_that_model_alone_and_it_says_so_once(saved):
    env = ul.open(Wage)
    model = ul.load(saved({"pay": 4}, pay=-50), env)
    with pytest.warns(ul.UnityLabWarning, match=r"pay × -50.*pay = 4") as said:
        assert [trains_on(model), plays_on(model), trains_on(model)] == [-200] * 3
    assert len(said) == 1
    assert "pay = 4" in repr(model)
    assert env.parameters == Wage.parameters
    assert trains_on(tiny(env)) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("before_loading", [True, False])
def test_what_the_user_sets_wins_even_if_it_is_the_default(saved, before_loading):
    env, path = ul.open(Wage), saved({"pay": 4}, pay=-50)
    model = None if before_loading else ul.load(path, env)
    env.reset({"pay": 1})
    env.set_reward()
    assert trains_on(model or ul.load(path, env)) == 1


def test_a_function_stops_training_until_the_reward_is_set_again(saved, tmp_path):
    ul.load(saved(fn=tripled)).save(tmp_path / "again.ul")
    env = ul.open(Wage)
    model = ul.load(tmp_path / "again.ul", env)
    for attempt in (lambda: model.train(32), model.collect, lambda: model.fork().train(32)):
        with pytest.raises(ul.UnityLabError, match=r"tripled.*set_reward"):
            attempt()
    assert model.steps == 32
    with pytest.warns(ul.UnityLabWarning, match="environment's own reward"):
        assert plays_on(model) == 1
    env.set_reward()
    assert trains_on(model) == 1


def test_a_model_that_is_moved_keeps_even_its_function():
    model = tiny()
    model.env.set_reward(tripled)
    model.train(32)
    model.env = ul.open(Wage)
    with pytest.warns(ul.UnityLabWarning, match="tripled"):
        assert trains_on(model) == 3


def test_an_environment_without_the_term_or_the_parameter_is_not_passed_over_in_silence(saved):
    env = ul.open(Salary)
    model = ul.load(saved({"pay": 4}, pay=2), env)
    with pytest.raises(ul.UnityLabError, match="no term 'pay'.*set_reward"):
        model.train(32)
    env.set_reward()
    with pytest.warns(ul.UnityLabWarning, match="pay = 4.0, which is left out"):
        assert trains_on(model) == 1


@pytest.mark.filterwarnings("ignore:This model was trained under")
def test_what_came_back_neither_splits_training_nor_drops_a_batch(saved):
    path = saved({"pay": ul.Uniform(1, 5)}, pay=2)
    whole, pieces = (ul.load(path, ul.open(Wage)) for _ in range(2))
    whole.train(96)
    pieces.train(32)
    assert pieces.collect() is pieces.collect()
    pieces.update()
    pieces.train(32)
    assert same_weights(whole, pieces)


def test_lessons_hold_while_their_model_drives_and_only_then(tmp_path):
    env = ul.open(Wage)
    pupil = tiny(env, curriculum=lesson(7))
    assert [trains_on(pupil), trains_on(tiny(env)), trains_on(pupil)] == [7, 1, 7]
    assert env.parameters == Wage.parameters
    assert ul.rollout(env, "idle", episodes=1)[0].rewards[0] == 1
    assert ul.rollout(env, pupil, episodes=1)[0].rewards[0] == 7
    assert ul.rollout(ul.open(Wage), pupil, episodes=1)[0].rewards[0] == 1

    pupil.save(tmp_path / "a.ul")
    loaded = ul.load(tmp_path / "a.ul", fresh := ul.open(Wage))
    assert plays_on(loaded) == 7
    loaded.watch(0.01)
    assert (fresh.steps.decisions.reward[0], fresh.parameters["pay"]) == (7, 1)


def test_a_value_set_after_training_tests_the_pupil_on_it():
    pupil = tiny(curriculum=lesson(7))
    pupil.env.reset({"pay": 3})
    assert [trains_on(pupil), plays_on(pupil)] == [7, 7]
    pupil.env.reset({"pay": 3})
    assert [plays_on(pupil), trains_on(pupil)] == [3, 7]


@pytest.mark.parametrize(("set_first", "played"), [(3, 7), (4, 4)], ids=["as on the day", "another value"])
def test_a_loaded_pupil_tells_a_test_from_the_value_that_its_lessons_replaced(set_first, played, tmp_path):
    pupil, env = tiny(curriculum=lesson(7)), ul.open(Wage)
    pupil.env.reset({"pay": 3})
    pupil.train(32)
    pupil.save(tmp_path / "a.ul")
    env.reset({"pay": set_first})
    assert plays_on(ul.load(tmp_path / "a.ul", env)) == played
    assert "trained under" not in repr(pupil)


def test_the_audit_plays_a_reference_under_the_same_parameters_as_its_probes():
    pupil = tiny(curriculum=lesson(7))
    report = ul.audit(pupil.env, reference=pupil, steps=2000)
    assert {episodes[0].rewards[0] for episodes in report.episodes.values()} == {1}


def test_a_curriculum_comes_and_goes_during_a_background_run():
    async def cells():
        async def pay_after_two_updates():
            updates = len(model.history)
            while len(model.history) < updates + 3:
                assert run.state == "running"
                await asyncio.sleep(0)
            return model.history[-1]["reward/extrinsic"]

        model = tiny()
        run, paid = model.start(), []
        for curriculum in (lesson(7), None):
            model.curriculum = curriculum
            paid.append(await pay_after_two_updates())
        with pytest.raises(ul.UnityLabError, match="between -100 and 100"):
            model.curriculum = lesson(101)
        paid.append(await pay_after_two_updates())
        run.stop()
        return paid

    assert asyncio.run(cells()) == [7, 1, 1]


def test_signals_that_are_passed_again_get_back_the_settings_that_were_left_out(tmp_path):
    env, path = ul.open(drift()), tmp_path / "a.ul"
    demos = ul.rollout(env, "expert", episodes=2)
    gail = ul.GAIL(demos, sign="negative", network=ul.Network(4, 1), learning_rate=0.1)
    tiny(env, rewards=[ul.Extrinsic({"near": 5}), gail]).save(path)
    extrinsic, gail = ul.load(path, rewards=[ul.Extrinsic(), ul.GAIL(demos, learning_rate=0.2)]).rewards
    assert (extrinsic.shaping.weights, gail.sign, gail.learning_rate) == ({"near": 5}, "negative", 0.2)
    ul.load(path, rewards=[again := ul.Extrinsic()])
    assert not again.shaping
    assert ul.load(path, rewards=[ul.Extrinsic({"near": 2})]).rewards[0].shaping.weights == {"near": 2}

    tiny(env, rewards=[ul.Extrinsic({"near": 5}, tripled)]).save(path)
    with pytest.raises(ul.UnityLabError, match=r"Extrinsic\(fn="):
        ul.load(path, rewards=[ul.Extrinsic()])
    assert str(ul.load(path, rewards=[ul.Extrinsic(fn=tripled)]).rewards[0].shaping) == "tripled, near × 5"


@dataclass
class Settings:
    """The rule, written without the kit: what the user has set on an environment, or a model remembers."""

    reward: tuple | None = None  # (the weight of pay, the function)
    parameters: dict = field(default_factory=dict)

    def under(self, user):
        return Settings(user.reward or self.reward, self.parameters | user.parameters)

    def pay(self, lesson):
        weight, function = self.reward or (1, None)
        values = Wage.parameters | self.parameters | ({} if lesson is None else {"pay": lesson})
        return (3 if function else 1) * (weight * values["pay"] + values["tip"])


WHO, VALUES = st.integers(0, 1), st.sampled_from([1.0, 2.0, 5.0])
CELLS = st.one_of(
    st.tuples(st.just("train"), WHO),
    st.tuples(st.just("train"), WHO),
    st.tuples(st.sampled_from(["evaluate", "fork", "reload", "step"]), WHO),
    st.tuples(st.just("lesson"), WHO, st.none() | VALUES),
    st.tuples(st.just("set_reward"), VALUES, st.booleans()),
    st.tuples(st.just("reset"), st.sampled_from(["pay", "tip"]), VALUES),
    st.tuples(st.just("tomorrow")),
)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(CELLS, min_size=8, max_size=20))
def test_two_models_on_one_environment_each_train_under_what_was_set_for_them(tmp_path_factory, cells):
    path, env, user = tmp_path_factory.mktemp("saves") / "a.ul", ul.open(Wage), Settings()
    models, memories, lessons = [tiny(env), tiny(env)], [Settings(), Settings()], [None, None]

    def reload(who):
        models[who].save(path)
        models[who] = ul.load(path, env)
        if memories[who].reward and memories[who].reward[1]:
            memories[who] = replace(memories[who], reward=(1, "lost"))

    warnings.filterwarnings("ignore", "This model was trained under")
    for cell in [*cells, ("train", 0), ("train", 1)]:
        match cell:
            case "train", who:
                now = memories[who].under(user)
                if now.reward and now.reward[1] == "lost":
                    with pytest.raises(ul.UnityLabError, match="set_reward"):
                        models[who].train(32)
                    continue
                assert trains_on(models[who]) == np.float32(now.pay(lessons[who]))
                if lessons[who] is not None:
                    now.parameters.pop("pay", None)
                memories[who] = now
            case "evaluate", who:
                models[who].evaluate(1, max_steps=2)
            case "fork", who:
                models[1 - who] = models[who].fork()
                memories[1 - who], lessons[1 - who] = memories[who], lessons[who]
            case "reload", who:
                reload(who)
            case "step", _:
                env.step()
            case "lesson", who, value:
                lessons[who], models[who].curriculum = value, value and lesson(value)
            case "set_reward", weight, function:
                env.set_reward(tripled if function else None, pay=weight)
                user.reward = (weight, function)
            case "reset", name, value:
                env.reset({name: value})
                user.parameters[name] = value
            case ("tomorrow",):
                env, user = ul.open(Wage), Settings()
                reload(0)
                reload(1)
        assert env.parameters == Wage.parameters | user.parameters
