"""Each mistake gets an error that names it, and changes nothing."""

import numpy as np
import pytest

import unitylab as ul
from tests.support.mocks import Dial, Replay, Staggered
from unitylab.envs.environment import stepper_of


def step(continuous=((0, 0),) * 3, discrete=(1, 1, 1)):
    return lambda env: env.step(ul.ActionTuple(continuous, discrete))


MISTAKES = {
    r"shape \(3, 2\), not \(2, 2\).*3 agents deciding": step(np.zeros((2, 2))),
    r"shape \(3, 2\), not \(2, 3\)": step(np.zeros((2, 3))),
    r"shape \(3, 2\), not \(6,\)": step(np.zeros(6)),
    r"discrete actions of shape \(3, 1\)": step(discrete=None),
    "one row per agent": step([[0, 0], [0]]),
    "must be numbers": step("left"),
    "Agent 1 .* NaN": step([[0, 0], [0, np.nan], [0, 0]]),
    "Agent 2 .* from -1 to 1": step([[0, 0], [0, 1], [-1.01, 0]]),
    "inf.* out of range": step([[np.inf, 0]] * 3),
    "Agent 2 .* options 0 to 2": step(discrete=[1, 1, 3]),
    "Agent 0 .* options 0 to 2": step(discrete=[-1, 1, 1]),
    "Agent 1 .* is masked": step(discrete=[1, 0, 1]),
    "number of an option.* not 1.5": step(discrete=[1, 1.5, 1]),
    "number of an option.* not nan": step(discrete=[1, np.nan, 1]),
    "one array is ambiguous": lambda env: env.step(np.zeros((3, 3))),
    "behaviour 'Dail'. Did you mean 'Dial'": lambda env: env.step({"Dail": None}),
    "names one twice": lambda env: env.step({"Dial": None, "Dial?team=0": None}),
    "Did you mean 'speed'": lambda env: env.reset({"speed": 2, "sped": 3}, train_mode=False, seed=1),
    "'speed' must be a finite number": lambda env: env.reset({"speed": np.nan}),
    "config must be a dict": lambda env: env.reset(False),
    "True or False, not 'no'": lambda env: env.reset({"speed": 2}, train_mode="no"),
    "True or False, not None": lambda env: setattr(env, "train_mode", None),
    "seed must be a whole number": lambda env: env.reset({"speed": 2}, seed=-1),
    "episodes must be a whole number": lambda env: ul.rollout(env, episodes=0),
    "max_steps must be a whole number": lambda env: ul.rollout(env, max_steps=2.5),
    "Did you mean 'random'": lambda env: ul.rollout(env, "randon"),
    "no scripted expert": lambda env: ul.rollout(env, "expert"),
    "A policy is a function": lambda env: ul.rollout(env, 10),
    "Expected an environment": lambda env: ul.rollout("Dial"),
    "has no agent 9": lambda env: env.picture(9),
    "Did you mean '3DBall'": lambda env: ul.open("3dbal"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_and_changes_nothing(message):
    env, untouched = ul.open(Dial), ul.open(Dial)
    with pytest.raises(ul.UnityLabError, match=message):
        MISTAKES[message](env)
    assert (env.train_mode, env.parameters) == (True, {"speed": 1})
    for _ in range(8):
        assert list(env.agents) == list(untouched.agents)
        assert np.array_equal(env.step().decisions.obs[0], untouched.step().decisions.obs[0])


def test_one_behaviours_bad_actions_hold_back_all():
    env = Staggered(behaviors="AB")
    env.reset()
    for actions, message in [({"A": [0, 0, 0], "B": [0, 0, 2]}, "out of range"), ([0, 0, 0], "Pass a dict")]:
        with pytest.raises(ul.UnityLabError, match=message):
            env.step(actions)
    assert env.received == []
    assert {agent.status for agent in env.agents} == {"deciding"}


def test_only_a_rollout_that_starts_stops_the_background_task():
    env, stops = Staggered(), []
    stepper_of(env).stop_task = stops.append
    with pytest.raises(ul.UnityLabError):
        ul.rollout(env, "randon")
    assert not stops
    ul.rollout(env, episodes=1)
    assert len(stops) == 1


SPEC = ul.BehaviorSpec([ul.ObservationSpec((1,), name="eye")], ul.ActionSpec(0, (2,)))


def report(**changes):
    fields = {"obs": [[[0], [0]]], "reward": [0, 0], "agent_id": [4, 5], **changes}
    return ul.DecisionSteps(**fields), ul.TerminalSteps.empty(SPEC)


BAD_REPORTS = {
    "step 1: sensor 'eye' of agent 5 holds NaN": report(obs=[[[0], [np.nan]]]),
    r"shape \(2,\) where \(2, 1\)": report(obs=[[0, 0]]),
    "0 sensors arrived": report(obs=[]),
    "reward.* of agent 4 holds NaN or infinity": report(reward=[np.inf, 0]),
    "term 'food'.* has shape": report(terms={"food": [0]}),
    "term 'food'.* holds NaN": report(terms={"food": [0, np.nan]}),
    "group reward has shape": report(group_reward=[0, 0, 0]),
    "agent 5 forbids all": report(action_mask=[[[0, 1], [1, 1]]]),
    "agent 4 twice": report(agent_id=[4, 4]),
    "must return": report()[::-1],
}


@pytest.mark.parametrize("message", BAD_REPORTS)
def test_a_bad_report_is_named_and_a_reset_recovers(message):
    env = Replay(SPEC, [report(), BAD_REPORTS[message]])
    env.reset()
    with pytest.raises(ul.UnityLabError, match=message):
        env.step()
    with pytest.raises(ul.UnityLabError, match="Call env.reset"):
        env.step()
    assert list(env.reset().decisions) == [4, 5]


def test_what_the_terms_leave_over_is_the_term_other():
    short = report(reward=[1, 3], terms={"food": [1, 1]})
    rounded = report(reward=[0.9, 0], terms={"food": [0.3, 0], "drink": [0.6, 0]})
    env = Replay(SPEC, [short, rounded])
    assert env.reset().decisions.terms["other"].tolist() == [0, 2]
    assert list(env.step().decisions.terms) == ["food", "drink"]
