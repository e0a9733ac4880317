import pytest

import unitylab as ul
from tests.support.peer import peer  # noqa: F401
from tests.support.players import free_port
from tests.unity.conftest import build, editor, no_display  # noqa: F401
from unitylab.compat.environment import UnityEnvironment


@pytest.fixture(autouse=True)
def closing():
    yield
    ul.close_all()


@pytest.fixture
def launch():
    """`launch(game)` is a UnityEnvironment on a build of the strict player."""

    def make(game, **options):
        return UnityEnvironment(game.path, **{"base_port": free_port(), "no_graphics": True, **options})

    return make
