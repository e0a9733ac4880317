import contextlib
import itertools
import tempfile

import pytest

from tests.support.players import Build, Editor


@pytest.fixture(autouse=True)
def no_display(monkeypatch, tmp_path):
    """Keep players off the desktop of whoever runs the tests, and their logs in the test's folder."""
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def _maker(kind, tmp_path):
    numbers = itertools.count()
    with contextlib.ExitStack() as finishing:

        def make(**options):
            made = kind(tmp_path / f"{kind.__name__.lower()}{next(numbers)}", **options)
            finishing.callback(made.finish)
            return made

        yield make


@pytest.fixture
def build(tmp_path):
    """`game = build(**options)` writes a build of the strict player; `game.open()` opens it."""
    yield from _maker(Build, tmp_path)


@pytest.fixture
def editor(tmp_path):
    """`unity = editor(**options)` is an Editor on a free port; `unity.play()`, then `unity.open()`."""
    yield from _maker(Editor, tmp_path)
