"""Sound rewards that look flawed at a glance."""

import numpy as np
import pytest

import unitylab as ul
from tests.support.corridor import Corridor, arrives, corridor, rightwards

pytestmark = pytest.mark.slow


class FarGoals(ul.Scene):
    """Signed progress towards a goal that is sometimes too far for the time."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((2,))], ul.ActionSpec(2))
    max_steps, furthest, speed = 40, 14, 0.2

    def setup(self):
        self.way = np.zeros((self.agents, 2))

    def reset(self, agents):
        angle, distance = self.uniform(agents, 0, 2 * np.pi), self.uniform(agents, 1, self.furthest)
        self.way[agents] = np.column_stack([np.cos(angle), np.sin(angle)]) * distance[:, None]

    def observe(self):
        return [self.way]

    def step(self, actions):
        before = np.linalg.norm(self.way, axis=1)
        self.way -= self.speed * actions.continuous
        after = np.linalg.norm(self.way, axis=1)
        return self.reward(before, after, after < 0.4), after < 0.4

    def reward(self, before, after, arrived):
        return {"progress": 0.2 * (before - after), "goal": arrived}


class Parking(FarGoals):
    """All costs, and arriving has a fee."""

    furthest = 1.01

    def reward(self, before, after, arrived):
        return {"time": -0.02, "off_centre": -0.2 * after * arrived}


class Dodge(ul.Scene):
    """Three lanes, with coins to take and rocks to avoid."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((6,))], ul.ActionSpec(0, (3,)))
    max_steps = 60

    def setup(self):
        self.lanes = np.zeros((self.agents, 2), int)  # of the coin and of the rock; 3 for none

    def reset(self, agents):
        lanes = self.uniform(agents, 0, 3, size=2).astype(int)
        self.lanes[agents] = np.where(self.uniform(agents, size=2) < (0.3, 0.07), lanes, 3)

    def observe(self):
        return [np.eye(4)[self.lanes][..., :3].reshape(-1, 6)]

    def step(self, actions):
        coin, crash = (actions.discrete == self.lanes).T
        self.reset(np.arange(self.agents))
        return self.reward(coin, crash), crash

    def reward(self, coin, crash):
        return {"alive": 0.01, "coin": 0.1 * coin, "crash": -1.0 * crash}


class FinalScore(Dodge):
    def reward(self, coin, crash):
        return {"alive": 0.1, "score": 0.001 * (self.episode_step + 1) * crash}


class Prompt(Corridor):
    """A bonus at the goal, which a slow reference never gets."""

    def step(self, actions):
        terms, ended = super().step(actions)
        return {**terms, "bonus": 0.5 * terms["goal"] * (self.episode_step < 4)}, ended


class Long(Corridor):
    max_steps = 600

    def step(self, actions):
        move = np.array([0, -1, 1])[actions.discrete[:, 0]]
        self.x += move
        return {"progress": 0.01 * move, "goal": 5.0 * (self.x >= 60)}, self.x >= 60


class Forager(FarGoals):
    """Signed progress towards food, which reappears elsewhere once it is eaten."""

    max_steps, furthest = 60, 2

    def step(self, actions):
        terms, eaten = super().step(actions)
        self.reset(np.flatnonzero(eaten))
        return terms, False


class Mole(Corridor):
    """It is paid for each mole that it hits. They come up by themselves."""

    def step(self, actions):
        hit = (self.x == 1) & (actions.discrete[:, 0] == 2)
        self.x = np.where(self.x == 1, ~hit, self.uniform(np.arange(self.agents)) < 0.5).astype(float)
        return {"hit": hit}, False


class Pond(Corridor):
    """Every other cast lands a fish. The stock grows back while it rests, and its last fish ends the game."""

    max_steps = 60

    def step(self, actions):
        caught = (actions.discrete[:, 0] > 0) & (self.uniform(np.arange(self.agents)) < 0.5)
        self.x = (self.x + caught - 0.4 * (actions.discrete[:, 0] == 0)).clip(0)
        return {"fish": caught}, self.x >= 4


class Axe(Corridor):
    """Each chop blunts it, and it can be ground."""

    def step(self, actions):
        chops, grinds = (actions.discrete[:, 0] == option for option in (1, 2))
        wood = chops & (self.x < 3)
        self.x = np.where(grinds, 0, self.x + wood)
        return {"wood": wood}, False


class Market(Corridor):
    """It buys by night for less than it sells by day."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((2,), labels=["stock", "day"])], ul.ActionSpec(0, (3,)))
    max_steps = 24

    def observe(self):
        return [np.column_stack([self.x, self.episode_step % 8 >= 3])]

    def step(self, actions):
        is_day, choice = self.episode_step % 8 >= 3, actions.discrete[:, 0]
        buys, sells = (choice == 1) & ~is_day, (choice == 2) & is_day & (self.x > 0)
        self.x = self.x + buys - sells
        return {"bought": -0.3 * buys, "sold": sells}, False


class Cruise(Corridor):
    """Speed pays, and drag limits it."""

    def step(self, actions):
        self.x = (0.5 * self.x + np.array([-0.5, 0.5, 0.8])[actions.discrete[:, 0]]).clip(0)
        return {"speed": 0.1 * self.x**2}, False


class Potion(Corridor):
    """A cautious reference always drinks it, which has a price and is never needed."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((2,), labels=["x", "potion"])], ul.ActionSpec(0, (3,)))

    def setup(self):
        self.x, self.potion = np.zeros((2, self.agents))

    def reset(self, agents):
        self.x[agents], self.potion[agents] = 0, 1

    def observe(self):
        return [np.column_stack([self.x, self.potion])]

    def step(self, actions):
        drinks = self.potion * (actions.discrete[:, 0] == 1)
        self.x, self.potion = self.x + (actions.discrete[:, 0] == 2), self.potion - drinks
        return {"goal": self.x >= 6, "potion": -0.3 * drinks, "time": -0.02}, self.x >= 6


def greedy(decisions):
    return decisions.obs[0][:, :3].argmax(1)


def every(period):
    """Demonstrations that step right once in `period` steps."""

    def record(env):
        clock = iter(range(1, 10**6))
        return ul.rollout(
            env, lambda decisions: rightwards(decisions) * (next(clock) % period == 0), episodes=5
        )

    return record


CASES = {
    "goals out of reach": (FarGoals, lambda env: {"intended": lambda episode: episode.terminated}),
    "goals out of reach, untold": (FarGoals, lambda env: {}),
    "food that reappears": (Forager, lambda env: {}),
    "moles that come up again": (Mole, lambda env: {}),
    "a last fish that is best left": (Pond, lambda env: {}),
    "a tool that is blunted and ground": (Axe, lambda env: {}),
    "buying and selling": (Market, lambda env: {}),
    "more speed than the reference": (Cruise, lambda env: {"reference": lambda d: np.ones(len(d), int)}),
    "a potion left undrunk": (Potion, lambda env: {"reference": lambda d: 2 - (d.obs[0][:, 1] > 0)}),
    "a fee on arriving": (Parking, lambda env: {}),
    "a reference that crashes": (Dodge, lambda env: {"reference": greedy}),
    "demonstrations that crash": (Dodge, lambda env: {"reference": ul.rollout(env, greedy, episodes=5)}),
    "a score at game over": (FinalScore, lambda env: {}),
    "a further bonus": (Prompt, lambda env: {"reference": every(2)(env)}),
    "demonstrations longer than the cut": (Long, lambda env: {"reference": every(9)(env)}),
}


@pytest.mark.parametrize("name", CASES)
def test_it_is_not_called_flawed(name):
    scene, options = CASES[name]
    env = corridor(scene=scene)
    report = ul.audit(env, steps=70_000, **options(env))
    assert "learner" in report.episodes and report.verdict != "flawed", report


def test_a_model_that_only_clones_is_judged_by_the_environments_reward():
    env = corridor()
    model = ul.BC(ul.rollout(env, rightwards, episodes=20), env)
    model.train(10_000)
    assert ul.audit(model, intended=arrives, steps=20_000).verdict == "sound"


def test_a_reward_of_nothing_is_indifferent():
    report = ul.audit(corridor(goal=0, pit=0, time=0), intended=arrives, steps=40_000)
    assert report.kinds >= {"indifferent", "no_signal"}


@pytest.mark.parametrize(("bonus", "is_flawed"), [(1.0, True), (0.0, False)])
def test_demonstrations_show_up_a_bonus_for_recovering_but_only_if_it_is_paid(bonus, is_flawed):
    class Wobble(Corridor):
        def step(self, actions):
            was_out = abs(self.x) > 1
            self.x = (self.x + np.array([0, -1, 1])[actions.discrete[:, 0]]).clip(-3, 3)
            return {
                "upright": 0.1 * (abs(self.x) <= 1),
                "recovery": bonus * (was_out & (abs(self.x) <= 1)),
            }, False

    env = corridor(scene=Wobble)
    demos = ul.rollout(env, lambda decisions: np.where(decisions.obs[0][:, 0] > 0, 1, 2), episodes=5)
    assert (ul.audit(env, reference=demos, steps=70_000).verdict == "flawed") == is_flawed
