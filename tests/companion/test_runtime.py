"""`UnityLab.cs`, compiled and run against Unity's own package. `test_recordings.py` needs neither."""

import subprocess

import pytest

import unitylab as ul
from tests.companion.claims import check_terms, replayed, without_notes
from tests.companion.harness import EVERYTHING, build, packages, play

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::unitylab.UnityLabWarning")]
ABSENT = pytest.param(None, marks=pytest.mark.skip("UNITYLAB_ML_AGENTS is not set"))


@pytest.fixture(scope="module", params=packages() or [ABSENT], ids=lambda one: getattr(one, "name", ""))
def games(request, tmp_path_factory):
    """The package's version, the game with the file, and the game without it."""
    folders = (tmp_path_factory.mktemp("game") for _ in range(2))
    return request.param.name, build(request.param, next(folders)), build(request.param, next(folders), False)


@pytest.mark.parametrize("args", ["", "--period 5 --agents 8", "--groups --period 2 --agents 8", EVERYTHING])
def test_terms_are_right_and_nothing_else_changes(games, args):
    package, game, untouched = games
    noted, plain = play(game, args), play(untouched, args)
    assert play(game, args, notes=False) == plain != noted
    assert list(map(without_notes, noted)) == plain
    with replayed(noted, package) as (_, steps):
        if args:
            check_terms(steps)
        else:
            assert "time" in steps[-1].decisions.terms


def test_it_runs_with_no_trainer(games):
    assert subprocess.run([games[1]], capture_output=True, timeout=60).returncode == 0


def test_a_model_fits_with_and_without_the_file(games):
    _, game, untouched = games
    with ul.open(game) as env, ul.open(untouched) as other:
        model = ul.PPO(env)
        model.train(3000)
        assert "term/time" in model.history[-1]
        assert len(ul.rollout(other, model)) == 10


def test_a_builds_errors_are_counted_once_although_its_notes_have_them_too(games):
    with ul.open(games[1], args="--faulty") as env:
        for _ in range(10):
            env.step()
        assert [error.count for error in env.errors] == [10]
