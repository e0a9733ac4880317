"""The opening cell is run again."""

import os

import pytest

import unitylab as ul
from tests.support.players import wait_until
from tests.support.training import SMALL


def test_twenty_runs_leave_one_player(build):
    game = build()
    assert len({id(game.open()) for _ in range(20)}) == 1
    assert game.launches == len(game.running()) == 1


def rebuild(game, env):
    os.utime(game.path, (1, 1))


def kill(game, env):
    game.kill()
    wait_until(lambda: not env.is_alive())


@pytest.mark.parametrize(
    ("event", "options"),
    [(rebuild, {}), (kill, {}), (lambda game, env: env.close(), {}), (lambda game, env: None, {"seed": 1})],
)
def test_a_player_is_replaced_and_its_model_follows(build, event, options):
    game = build()
    first = game.open()
    model = ul.PPO(first, **SMALL)
    event(game, first)
    second = game.open(**options)
    assert first.closed
    assert len(game.running()) == 1
    model.train(128)
    assert model.env is second


def test_a_model_does_not_follow_to_another_spec(build):
    game = build()
    model = ul.PPO(game.open(), **SMALL)
    game.configure(continuous=3)
    game.open(seed=1)
    with pytest.raises(ul.UnityLabError, match="specs differ"):
        model.train(128)


def test_names_keep_players_apart(build):
    game = build()
    assert game.open(name="a") is not game.open(name="b")
    assert len(game.running()) == 2


def test_reopening_after_bad_data_resets_the_same_player(build):
    game = build(nan_at=1)
    env = game.open()
    with pytest.raises(ul.UnityLabError):
        env.step()
    assert len(game.open().step().decisions) == 3
    assert game.launches == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"player": 2}, "Did you mean 'players'"),
        ({"agents": 2}, "players=N"),
        ({"timeout": 0}, "timeout"),
        ({"fast": {"timescale": 3}}, "Did you mean 'time_scale'"),
        ({"side_channels": ["chat"]}, "SideChannel"),
    ],
)
def test_bad_options_leave_the_live_player_alone(build, options, message):
    game = build()
    env = game.open()
    with pytest.raises(ul.UnityLabError, match=message):
        game.open(**options)
    assert env.is_alive()
