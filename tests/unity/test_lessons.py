"""No message unsets a parameter in Unity, and yet a model's lessons must not reach the next model."""

import threading

import pytest

import unitylab as ul
from tests.support.training import SMALL

LEVEL = 3  # the column of the first sensor that shows the parameter "level"


def pupil_on(env, value=4):
    return ul.PPO(env, curriculum=ul.Curriculum(level=[ul.Lesson(value)]), **SMALL)


def levels_in_training(model):
    return set(model.collect().transitions.obs[0][:, LEVEL].tolist())


def test_a_build_is_launched_again_for_the_next_model_but_not_for_the_same_one(build):
    game = build()
    env = game.open()
    pupil = pupil_on(env, ul.Uniform(4, 5))
    pupil.train(128)
    pupil.evaluate(2)
    assert min(levels_in_training(pupil)) >= 4
    assert (game.launches, len(game.journal("parameter")), env.parameters) == (1, 1, {})
    assert levels_in_training(ul.PPO(env, **SMALL)) == {0}
    assert game.launches == 2


def test_the_users_own_value_comes_back_without_a_launch(build):
    game = build()
    env = game.open()
    env.reset({"level": 2})
    assert levels_in_training(pupil_on(env)) == {4}
    assert levels_in_training(ul.PPO(env, **SMALL)) == {2}
    assert game.launches == 1


@pytest.mark.filterwarnings("ignore:The Editor is playing again")
@pytest.mark.parametrize("remedy", ["choose", "play again"])
def test_the_editor_cannot_forget_so_the_next_model_waits_for_a_remedy(editor, remedy):
    unity = editor()
    unity.play()
    env = unity.open()
    pupil = pupil_on(env)
    pupil.train(128)
    assert levels_in_training(pupil) == {4}
    with pytest.raises(ul.UnityLabError, match="still has a model's value of 'level'"):
        ul.PPO(env, **SMALL).train(128)
    with pytest.warns(ul.UnityLabWarning, match="still has"):
        env.reset()
    assert env.parameters == {"level": 4}
    if remedy == "play again":
        unity.stop()
        threading.Thread(target=lambda: (unity.wait_for_stop(), unity.play())).start()
    env.reset({"level": 0} if remedy == "choose" else None)
    assert levels_in_training(ul.PPO(env, **SMALL)) == {0}
