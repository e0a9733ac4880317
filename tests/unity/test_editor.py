import threading

import numpy as np
import pytest

import unitylab as ul
from tests.support.training import SMALL


def playing(editor, open_options=(), **options):
    unity = editor(**options)
    unity.play()
    return unity, unity.open(**dict(open_options))


def test_it_asks_for_play_and_gives_up_after_the_timeout(editor, capsys):
    unity = editor()
    with pytest.raises(ul.UnityLabError, match="never connected.*Press Play"):
        unity.open(timeout=0.2)
    assert "press Play" in capsys.readouterr().out
    unity.play()
    assert len(unity.open().steps.decisions) == 3  # so the port was let go


def test_closing_takes_it_out_of_play_mode(editor):
    unity, env = playing(editor)
    env.close()
    assert unity.wait_for_stop() == 0
    assert unity.journal("closing")


def test_a_pause_gets_a_notice_and_no_timeout(editor, monkeypatch):
    monkeypatch.setattr("unitylab.unity.link._PAUSE_NOTICE_SECONDS", 0.1)
    unity, env = playing(editor)
    env._options.timeout = 0.2
    unity.pause()
    threading.Timer(0.6, unity.resume).start()
    with pytest.warns(ul.UnityLabWarning, match="paused") as notices:
        steps = env.step(np.full((3, 2), 0.5))
    assert len(notices) == 1
    assert steps.decisions.obs[0][:, 4].tolist() == [0.5] * 3
    assert not steps.decisions.first.any()


@pytest.mark.filterwarnings("ignore:.*too few")
def test_stop_and_play_in_the_middle_of_training(editor, capsys):
    unity, env = playing(editor, max_step=0)
    env.reset({"level": 2}, train_mode=True)
    model = ul.PPO(env, **SMALL)
    model.train(30)
    unity.stop()
    threading.Thread(target=lambda: (unity.wait_for_stop(), unity.play())).start()
    with pytest.warns(ul.UnityLabWarning, match="playing again"):
        moves = model.collect().transitions
    assert "left Play mode" in capsys.readouterr().out
    assert (moves.next_obs[0][:, 2] == moves.obs[0][:, 2] + 1).all()
    assert (moves.obs[0][:, 3] == 2).all()


@pytest.mark.filterwarnings("ignore:The Editor is")
@pytest.mark.parametrize("between_calls", [False, True])
@pytest.mark.parametrize("carry_on", ["step", "reset", "open"])
def test_an_editor_that_was_killed_can_play_again(editor, between_calls, carry_on):
    unity, env = playing(editor)
    if between_calls:
        unity.pause()
        env.on_step({"Game?team=0": ul.ActionTuple(np.zeros((3, 2)))})  # sent, and never answered
    unity.kill()
    unity.play()
    if carry_on == "open":
        env = unity.open()
    else:
        getattr(env, carry_on)()
    assert len(env.step().decisions) == len(env.agents) == 3
    assert env.step(np.full((3, 2), 0.5)).decisions.obs[0][:, 4].tolist() == [0.5] * 3
    assert not unity.journal("alone")


def test_options_for_builds_are_refused(editor):
    with pytest.raises(ul.UnityLabError, match="for builds"):
        editor().open(players=2)
