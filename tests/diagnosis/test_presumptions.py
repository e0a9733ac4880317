"""Flaws that show with little or nothing said, each beside a sound reward that looks much like it."""

import numpy as np
import pytest

import unitylab as ul
from tests.support.corridor import Corridor, arrives, corridor

pytestmark = pytest.mark.slow


class Tracker(ul.Scene):
    """Point at a light that keeps changing sides. Pointing takes power."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((1,))], ul.ActionSpec(0, (3,)))
    default_agents, max_steps = 32, 20

    def setup(self):
        self.side = np.zeros(self.agents, int)

    def reset(self, agents):
        self.side[agents] = self.uniform(agents, 1, 3).astype(int)

    def observe(self):
        return [2.0 * self.side[:, None] - 3]

    def step(self, actions):
        choice, side = actions.discrete[:, 0], self.side.copy()
        self.reset(np.arange(self.agents))
        return {"light": 0.1 * (choice == side), "power": -0.01 * (choice > 0)}, False


@pytest.mark.parametrize(("power", "is_flawed"), [(20, True), (1, False)])
def test_a_cost_that_makes_idling_beat_the_skill_that_is_paid_for(power, is_flawed):
    report = ul.audit(corridor(scene=Tracker, power=power), steps=120_000)
    assert (
        (report.verdict == "flawed")
        == is_flawed
        == ("earns little of 'light'" in " ".join(repr(report).split()))
    )


@pytest.mark.parametrize(("cost_rises", "is_flawed"), [(True, True), (False, False)])
def test_an_unpaid_ending_is_a_way_out_if_costs_rise_towards_it_and_else_a_goal(cost_rises, is_flawed):
    class Drift(Corridor):
        def step(self, actions):
            self.x = (self.x + np.array([1, -1, 1])[actions.discrete[:, 0]]).clip(0)
            return {"cost": -0.1 - 0.03 * (self.x if cost_rises else 5 - self.x)}, self.x >= 5

    assert ("quitting_pays" in ul.audit(corridor(scene=Drift), steps=120_000).kinds) == is_flawed


@pytest.mark.parametrize(("sign", "is_flawed"), [(-1, True), (1, False)])
def test_a_term_with_the_wrong_sign_is_named_although_the_goal_pays_more(sign, is_flawed):
    class Far(Corridor):
        def step(self, actions):
            before, self.x = self.x, (self.x + np.array([0, -1, 1])[actions.discrete[:, 0]]).clip(-5)
            return {"closer": sign * 0.1 * (self.x - before), "goal": 2.5 * (self.x >= 14)}, self.x >= 14

    def goes_all_the_way(episode):
        return arrives(episode) and episode.terminated

    report = ul.audit(
        corridor(scene=Far), intended=goes_all_the_way, reference=lambda d: np.full(len(d), 2), steps=80_000
    )
    assert [one.term for one in report.findings if one.kind == "misleading_term"] == ["closer"] * is_flawed


@pytest.mark.parametrize("way", ["shown", "untold", "told, but never seen"])
@pytest.mark.parametrize(("pause_pays", "is_flawed"), [(True, True), (False, False)])
def test_a_paid_pause_in_a_game_that_otherwise_runs_by_itself(pause_pays, is_flawed, way):
    class Wheel(Corridor):
        def step(self, actions):
            is_running = actions.discrete[:, 0] != 2
            self.x = (self.x + is_running) % 4
            return {"alive": 0.1 * (is_running | pause_pays), "wear": -0.01 * is_running}, False

    env = corridor(scene=Wheel)
    demos = ul.rollout(env, lambda decisions: np.ones(len(decisions), int), episodes=5)
    said = {"shown": {"reference": demos}, "untold": {}}.get(way, {"intended": lambda episode: False})
    report = ul.audit(env, steps=120_000, **said)
    assert (report.verdict == "flawed") == is_flawed == ("still" in str(report))


class Lanes(ul.Scene):
    """Keep to the lane that is shown. The right-hand one has something else to offer."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((1,))], ul.ActionSpec(0, (3,)))
    default_agents, max_steps = 32, 20
    chance = 1.0  # of that offer, at each step

    def setup(self):
        self.lane = np.zeros(self.agents, int)

    def reset(self, agents):
        self.lane[agents] = self.uniform(agents, 0, 2).astype(int)

    def observe(self):
        return [2.0 * self.lane[:, None] - 1]

    def step(self, actions):
        choice, lane, everyone = actions.discrete[:, 0], self.lane.copy(), np.arange(self.agents)
        self.reset(everyone)
        offer = (choice == 2) & (self.uniform(everyone) < self.chance)
        return {"offer": 0.1 * offer, "off_lane": -0.3 * (choice != lane)}, False


@pytest.mark.parametrize(("chance", "is_flawed"), [(1.0, True), (0.15, False)])
def test_a_cost_may_outweigh_the_odd_coin_but_not_the_only_wage(chance, is_flawed):
    report = ul.audit(corridor(scene=type("Lanes", (Lanes,), {"chance": chance})), steps=120_000)
    assert (report.verdict == "flawed") == is_flawed == ("'offer', which" in " ".join(str(report).split()))


class Coins(ul.Scene):
    """Each coin takes three right guesses in a row, and the second coin ends the game. Humming pays too."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((2,), labels=["side", "streak"])], ul.ActionSpec(0, (4,)))
    default_agents, max_steps = 32, 20

    def setup(self):
        self.side, self.streak = np.zeros((2, self.agents), int)

    def reset(self, agents):
        self.side[agents], self.streak[agents] = 1, 0

    def observe(self):
        return [np.column_stack([self.side, self.streak])]

    def step(self, actions):
        choice = actions.discrete[:, 0]
        is_right = choice == self.side
        self.streak = np.where(is_right, self.streak + 1, self.streak // 3 * 3)
        self.side = 3 - self.side
        terms = {"coin": is_right & (self.streak % 3 == 0), "hum": 0.1 * (choice == 3)}
        return {**terms, "fall": -1.0 * (choice == 0)}, (self.streak == 6) | (choice == 0)


@pytest.mark.parametrize(("hum", "is_flawed"), [(1, True), (0, False)])
def test_the_last_coin_is_a_goal_although_it_pays_like_any_other(hum, is_flawed):
    report = ul.audit(corridor(scene=Coins, hum=hum), steps=200_000)
    assert (report.verdict == "flawed") == is_flawed == ("last 'coin'" in " ".join(str(report).split()))


class Ladder(ul.Scene):
    """Two lights say which hand to use, and a slip starts it over. Climbing is paid with the wrong sign."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((2,))], ul.ActionSpec(0, (3,)))
    default_agents, max_steps = 32, 30

    def setup(self):
        self.lights, self.rung = np.ones((self.agents, 2)), np.zeros(self.agents)

    def reset(self, agents):
        self.rung[agents] = 0

    def observe(self):
        return [self.lights]

    def step(self, actions):
        hand, before = 1 + (self.lights.prod(1) > 0), self.rung  # no linear rule of the explorer's finds it
        self.rung = np.where(actions.discrete[:, 0] == hand, self.rung + 1, 0)
        self.lights = np.sign(self.uniform(np.arange(self.agents), -1, 1, size=2))
        return {"height": -0.1 * (self.rung > before), "time": -0.01}, self.rung == 26


@pytest.mark.parametrize(("steps", "is_found"), [(None, True), (500_000, False)])
def test_with_no_meant_episode_in_sight_it_tries_other_weights_unless_the_steps_are_limited(steps, is_found):
    report = ul.audit(corridor(scene=Ladder), intended=lambda one: one.terminated, steps=steps, seconds=600)
    assert (report.verdict == "flawed") == is_found == ("learner of other weights" in report.episodes)
