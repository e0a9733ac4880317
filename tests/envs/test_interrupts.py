"""A real SIGINT, sent to this process, wherever it may land."""

import signal
import sys

import numpy as np
import pytest

import unitylab as ul
from tests.support.mocks import Slow, Staggered
from unitylab.data.errors import NoAnswerError


@pytest.fixture(autouse=True)
def usual_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def interrupted_at(line, call):
    """Run `call`, with a SIGINT at the `line`-th line of ours that it runs. False if it runs fewer."""
    remaining = line

    def trace(frame, event, argument):
        nonlocal remaining
        if not frame.f_globals.get("__name__", "").startswith(("unitylab.envs", "tests.support")):
            return None
        if event == "line":
            remaining -= 1
            if remaining == 0:
                signal.raise_signal(signal.SIGINT)
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    assert remaining > 0, "the interrupt was swallowed"
    return False


def assert_books_agree(env):
    """The agents' own counts of their decisions are the tracker's, step after step."""
    for _ in range(3):
        decisions = env.steps.decisions
        counted = {agent.agent_id: agent.step for agent in env.agents if agent.status == "deciding"}
        assert counted == dict(zip(decisions, decisions.obs[0][:, 1], strict=True))
        env.step()


@pytest.mark.parametrize("kind", [Staggered, Slow])
@pytest.mark.parametrize(
    ("call", "stride"),
    [
        pytest.param(ul.Environment.step, 1, id="step"),
        pytest.param(ul.Environment.reset, 5, id="reset"),
        pytest.param(lambda env: ul.rollout(env, episodes=2, train_mode=False), 19, id="rollout"),
    ],
)
def test_an_interrupt_anywhere_leaves_a_working_environment(kind, call, stride):
    env, line = kind((1, 2), (2, 2)), 1
    env.reset()
    while interrupted_at(line, lambda: call(env)):
        assert env.train_mode is True
        assert_books_agree(env)
        line += stride
    assert line > 100


def interrupt_while_waiting(env, error=KeyboardInterrupt):
    def on_wait(seconds):
        del env.on_wait
        if error is NoAnswerError:
            raise NoAnswerError("Still waiting.")
        signal.raise_signal(signal.SIGINT)

    env.on_wait = on_wait
    with pytest.raises(error):
        env.step()


def test_a_reset_does_not_take_an_interrupted_steps_report_for_its_own():
    env = Slow()
    env.reset()
    interrupt_while_waiting(env)
    assert env.reset().decisions.obs[0][:, 1].tolist() == [0, 0, 0]


def test_a_rollout_ignores_episodes_that_an_interrupted_step_began():
    env = Slow((1, 1), (1, 3))
    expected = ul.rollout(env, episodes=4, seed=0).returns
    env.reset()
    interrupt_while_waiting(env)
    assert np.array_equal(ul.rollout(env, episodes=4, seed=0).returns, expected)


@pytest.mark.parametrize("error", [KeyboardInterrupt, NoAnswerError])
def test_actions_meant_for_other_agents_are_not_sent(error):
    env = Slow()
    env.reset()
    interrupt_while_waiting(env, error)
    with pytest.warns(ul.UnityLabWarning, match="were not sent"):
        steps = env.step([0, 0, 0])
    assert (len(env.received), list(steps.decisions)) == (1, [10])
    env.step([0.5])
    assert len(env.received) == 2


def test_a_second_interrupt_stops_a_stuck_simulator_and_a_reset_recovers():
    def stuck(actions):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        pytest.fail("the second interrupt was held back")

    env = Staggered()
    env.reset()
    env.on_step = stuck
    with pytest.raises(KeyboardInterrupt):
        env.step()
    del env.on_step
    with pytest.raises(ul.UnityLabError, match="Call env.reset"):
        env.step()
    env.reset()
    assert_books_agree(env)
