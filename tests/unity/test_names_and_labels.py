"""A game sends its sensors' names, and no labels."""

import pytest

import unitylab as ul
from tests.support.players import wait_until


def cue_labels(env):
    return env.behaviors["Game"].observation_specs[1].labels


def test_sensors_by_name_from_several_players(build):
    env = build(max_step=1).open(players=2)
    env.set_reward(lambda t: t.obs["Cue"][:, 0])
    steps, episode = env.step(), ul.rollout(env, episodes=1)[0]
    for obs in (steps.decisions.obs, steps.terminals.obs, episode.obs):
        assert obs["body"] is obs[0] and obs["Cue"] is obs[1]
    assert episode.rewards.tolist() == episode.obs["Cue"][:-1, 0].tolist()


def test_labels_last_through_a_relaunch_and_reach_the_error(build):
    game = build(nan_at=2)
    env = game.open(labels={"Cue": ["hint"]})
    game.kill()
    wait_until(lambda: not env.is_alive())
    with pytest.warns(ul.UnityLabWarning, match="Launching a player again"):
        env.reset()
    env.step()
    with pytest.raises(ul.UnityLabError, match=r"'Cue' of agent 2 holds NaN.*index 0 \('hint'\)"):
        env.step()
    assert game.launches == 2


def test_other_labels_need_no_new_player(build):
    game = build()
    env = game.open(labels={"Cue": ["hint"]})
    assert game.open(labels={"Cue": ["clue"]}) is game.open() is env
    assert cue_labels(env) == ("clue",) and game.launches == 1


def test_a_replacement_keeps_the_labels_while_they_fit(build):
    game = build()
    game.open().set_labels({"Cue": ["hint"]})
    assert cue_labels(game.open(seed=1)) == ("hint",)
    game.configure(stack=2)
    with pytest.warns(ul.UnityLabWarning, match="no longer fit.*has 2 values"):
        assert cue_labels(game.open(seed=2)) == ()


def test_labels_reach_an_error_in_the_first_observation(build):
    with pytest.raises(ul.UnityLabError, match=r"step 0: .*index 0 \('hint'\)"):
        build(nan_at=0).open(labels={"Cue": ["hint"]})


@pytest.mark.filterwarnings("error::unitylab.UnityLabWarning")
def test_mending_a_label_needs_no_new_player(build):
    game = build()
    with pytest.raises(ul.UnityLabError, match="was given 2 labels"):
        game.open(labels={"Cue": ["hint", "clue"]})
    assert cue_labels(game.open(labels={"Cue": ["hint"]})) == ("hint",) and game.launches == 1
