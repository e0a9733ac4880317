"""What must hold for a run of `game/`, whether it is live or played back."""

import contextlib

import numpy as np
import pytest

from tests.companion.harness import drive
from tests.support.recorded import made_up, playing
from unitylab.wire.messages import UnityMessage


@contextlib.contextmanager
def replayed(messages, package):
    """Yields the environment, and each of its steps."""
    hello = made_up([], package=package)[0]
    with playing([hello, *messages]) as (env, _):
        yield env, drive(env)


def check_terms(steps):
    """The game observes its own books: what "time" and "coin" have paid since the last record."""
    batches = [rows for step in steps for part in step.values() for rows in part if len(rows)]
    for rows in batches:
        terms = {name: rows.terms.get(name, np.zeros(len(rows))) for name in ("time", "coin", "other")}
        assert sum(rows.terms.values()) == pytest.approx(rows.reward, abs=1e-6)
        assert terms["time"] == pytest.approx(rows.obs[1][:, -4], abs=1e-6)
        assert terms["coin"] == pytest.approx(rows.obs[1][:, -1])
        assert terms["other"] == pytest.approx(np.round(8 * terms["other"]) / 8, abs=1e-6)  # paid unnamed
    for name in ("time", "coin", "fall", "other"):
        assert any(np.any(rows.terms.get(name, 0)) for rows in batches), name


def without_notes(message):
    parsed = UnityMessage.FromString(message)
    for listed in parsed.unity_output.rl_output.agentInfos.values():
        for record in listed.value:
            assert record.observations.pop().name.endswith("unitylab/notes")
    return parsed.SerializeToString(deterministic=True)
