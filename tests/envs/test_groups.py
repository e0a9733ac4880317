"""A group's reward is the term "group"."""

import numpy as np
import pytest

import unitylab as ul
from tests.support.mocks import Staggered
from tests.support.training import SMALL
from unitylab.adapters import to_pettingzoo, to_vector_env
from unitylab.wire.demo.file import parse_demo


class Pair(ul.Environment):
    """Episodes of two steps. Each pays `own`, and the second pays the group 4 times the agent's option."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((1,))], ul.ActionSpec(0, (2,)))

    def __init__(self, own=0.5, group_id=1, term="other"):
        super().__init__()
        self.own, self.group_id, self.term = own, group_id, term
        self.add_behavior("Pair", self.spec)
        self.reset()

    def on_reset(self, seed):
        self.age = 0
        return {"Pair": (ul.DecisionSteps(**self.rows(0, [0, 0])), ul.TerminalSteps.empty(self.spec))}

    def on_step(self, actions):
        self.age += 1
        if self.age == 1:
            return {
                "Pair": (ul.DecisionSteps(**self.rows(self.own, [0, 0])), ul.TerminalSteps.empty(self.spec))
            }
        last = self.rows(self.own, 4 * actions["Pair"].discrete[:, 0])
        return {"Pair": (self.on_reset(None)["Pair"][0], ul.TerminalSteps(interrupted=[False] * 2, **last))}

    def rows(self, own, shared):
        rows = {"obs": [[[self.age]] * 2], "reward": [own] * 2, "terms": {self.term: [own] * 2}}
        return {**rows, "agent_id": [0, 1], "group_id": [self.group_id] * 2, "group_reward": shared}


def helpful(decisions):
    return np.ones(len(decisions), int)


def ending(env):
    env.reset()
    env.step([1, 1])
    return env.step([1, 1])["Pair"]


@pytest.mark.parametrize("group_id", [1, 0])
def test_it_is_in_every_return(group_id):
    env = Pair(group_id=group_id)
    episode = ul.rollout(env, helpful, episodes=1)[0]
    assert episode.rewards.tolist() == episode.original_rewards.tolist() == [0.5, 4.5]
    for terms in (episode.terms, episode.original_terms):
        assert {name: values.tolist() for name, values in terms.items()} == {
            "other": [0.5] * 2,
            "group": [0, 4],
        }
    assert [agent.last_return for agent in env.agents] == [5, 5]


def test_a_game_without_groups_has_no_such_term():
    env = Staggered()
    assert ul.rollout(env, episodes=3).term_names() == env.reward_terms == ["other"]
    with pytest.raises(ul.UnityLabError, match="Unknown reward term 'group'"):
        env.set_reward(group=2)


@pytest.mark.parametrize(
    ("fn", "weights", "earned", "shown"),
    [
        (None, {}, 5, 0.5),
        (None, {"group": 3}, 13, 0.5),
        (None, {"group": 0, "other": 2}, 2, 1),
        (lambda t: t.reward, {}, 5, 0.5),
        (lambda t: 2 * t.reward, {"group": 0.5}, 6, 1),
        (lambda t: {"team": t.terms["group"], "fee": -1}, {}, 2, -1),
    ],
)
def test_set_reward_reshapes_it_and_steps_keep_it_apart(fn, weights, earned, shown):
    env = Pair()
    env.set_reward(fn, **weights)  # before any group reward has been paid
    terminals = ending(env).terminals
    assert (terminals.reward.tolist(), terminals.group_reward.tolist()) == ([shown] * 2, [4, 4])
    assert "group" not in terminals.terms and (sum(terminals.terms.values()) == shown).all()
    assert env.agents[0].last_return == ul.rollout(env, helpful, episodes=2).mean_return == earned
    assert ul.rollout(Pair(), helpful, episodes=2).rescore(fn, **weights).mean_return == earned


def test_a_games_own_term_of_that_name_joins_it():
    env = Pair(term="group")
    env.set_reward(group=2)
    part = ending(env)
    assert (part.transitions.terms["group"].tolist(), part.terminals.terms["group"].tolist()) == (
        [9, 9],
        [1, 1],
    )


def test_a_model_is_paid_it_once():
    batch = ending(Pair()).transitions
    assert ul.Extrinsic().reward(batch).tolist() == [4.5, 4.5]
    assert ul.Extrinsic({"group": 0}).reward(batch).tolist() == [0.5, 0.5]


@pytest.mark.parametrize(("weight", "option"), [(1, 1), (-1, 0)])
def test_a_model_learns_from_it_and_its_history_shows_it(weight, option):
    env = Pair(own=0)
    env.set_reward(group=weight)
    model = ul.PPO(env, **{**SMALL, "learning_rate": 3e-3})
    model.train(3000)
    assert model.evaluate(2)[0].actions.discrete[1, 0] == option
    assert model.history["original_return"][-1] == pytest.approx(4 * option, abs=1)


def test_the_audit_sees_a_signal():
    report = ul.audit(Pair(own=0), reference=helpful, steps=400)
    assert report.episodes["reference"].mean_return == 4
    assert "no_signal" not in [finding.code for finding in report.findings]


def test_adapters_keep_it_apart():
    parallel, vector = to_pettingzoo(Pair()), to_vector_env(Pair())
    parallel.reset(), vector.reset()
    for _ in range(2):
        _, rewards, _, _, infos = parallel.step(dict.fromkeys(parallel.agents, 1))
        assert vector.step([1, 1])[1].tolist() == [0.5, 0.5]
    assert (rewards["Pair_0"], infos["Pair_0"]["group_reward"]) == (0.5, 4)


def test_a_demonstration_keeps_it_in_unitys_own_field(tmp_path):
    ul.save_demo(ul.rollout(Pair(), helpful, episodes=1), file := tmp_path / "pair.demo")
    infos = [record.agent_info for record in parse_demo(file.read_bytes()).records]
    assert [(info.reward, info.group_reward) for info in infos] == [(0, 0), (0.5, 0), (0.5, 4)]
    demos = ul.load_demo(file)
    assert (demos.mean_return, demos.term_returns("group"), demos.rescore(group=2).mean_return) == (5, 4, 9)
