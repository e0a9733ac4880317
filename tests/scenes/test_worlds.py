import numpy as np
import pytest

import unitylab as ul
from tests.support.teams import Penalty, Sacrifice


def test_one_that_leaves_rests_until_its_world_restarts():
    env = ul.open(Sacrifice, agents=4)
    assert env.steps.decisions.group_id.tolist() == [1, 1, 2, 2]
    steps = env.step([[1], [0], [0], [0]])
    assert (steps.terminals.agent_id.tolist(), steps.terminals.group_reward.tolist()) == ([0], [0])
    for _ in range(4):
        assert steps.decisions.agent_id.tolist() == [1, 2, 3]
        steps = env.step()
    assert steps.terminals.group_reward.tolist() == pytest.approx([1, 0.3, 0.3])
    assert not steps.terminals.reward.any() and not steps.decisions.group_reward.any()
    assert steps.decisions.agent_id.tolist() == [0, 1, 2, 3] and steps.decisions.first.all()


def test_each_behaviour_has_its_own_actions_and_pay():
    env = ul.open(Penalty, agents=6)
    assert list(env.behaviors) == ["Kicker?team=0", "Keeper?team=1"]
    steps = env.step({"Kicker": [[0], [0], [2]], "Keeper": [[0], [1], [1]]})
    assert steps["Kicker"].terminals.reward.tolist() == [-1, 1, -1]
    assert steps["Keeper"].terminals.reward.tolist() == [1, -1, 1]


@pytest.mark.parametrize(
    ("changes", "agents", "message"),
    [
        ({}, 5, "multiple"),
        ({"cast": ["volunteer"]}, 2, "list of ul.Role"),
        ({"spec": {"Other": Sacrifice.spec}}, 2, "specs for"),
        ({"cast": [ul.Role(), ul.Role()]}, 2, "no group"),
    ],
)
def test_a_cast_that_does_not_fit(changes, agents, message):
    with pytest.raises(ul.UnityLabError, match=message):
        ul.rollout(ul.open(type("Odd", (Sacrifice,), changes), agents=agents))


def test_a_scene_without_a_cast_may_use_those_names_for_its_own():
    class Lone(ul.Scene):
        spec = Sacrifice.spec

        def setup(self):
            self.world, self.worlds = np.full(self.agents, 7.0), np.zeros(3)

        def cast(self):
            return np.zeros((self.agents, 8))

        def reset(self, agents):
            pass

        def observe(self):
            return self.cast()

        def step(self, actions):
            return {"time": -1}, True

        def draw(self, canvas, agent):
            drawn.append(agent.world)

    drawn = []
    ul.rollout(ul.open(Lone), episodes=1)[0].picture()
    assert drawn == [7]


def test_a_term_that_is_off_pays_only_once_it_has_a_weight():
    def play(**weights):
        env = ul.open("SoccerTwos", agents=8)
        env.set_reward(**weights)
        return ul.rollout(env, "expert", others="idle", episodes=4, seed=0)

    plain, shaped = play(), play(to_ball=2)
    assert not plain.term_returns("to_ball").any() and shaped.term_returns("to_ball").all()
    np.testing.assert_allclose(shaped.returns, plain.returns + shaped.term_returns("to_ball"), atol=1e-5)
    np.testing.assert_allclose(plain.rescore(to_ball=2).returns, shaped.returns, atol=1e-5)
    np.testing.assert_allclose(shaped.rescore().returns, plain.returns, atol=1e-5)
