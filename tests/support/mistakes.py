"""A sound game, and copies of it that each have one of the mistakes that Unity users report."""

import time

import numpy as np

import unitylab as ul

LABELS = ["x", "z", "speed x", "speed z", "target x", "target z"]


class Roller(ul.Scene):
    """Roll to a target without falling off. It has a vector, a camera, and both kinds of action."""

    spec = ul.BehaviorSpec(
        [ul.ObservationSpec((6,), name="body", labels=LABELS), ul.ObservationSpec((1, 6, 6), name="eye")],
        ul.ActionSpec(2, (3,), labels=["push x", "push z"], option_labels=[["coast", "brake", "boost"]]),
    )
    default_agents, max_steps, seconds_per_step = 12, 80, 0.005
    drag = np.array([0.9, 0.5, 1.0])

    def setup(self):
        self.place, self.speed, self.target = np.zeros((3, self.agents, 2))

    def reset(self, agents):
        self.place[agents], self.speed[agents] = self.uniform(agents, -1, 1, size=2), 0
        self.target[agents] = self.uniform(agents, -2, 2, size=2)

    def values(self):
        return np.hstack([self.place, self.speed, self.target])

    def picture(self):
        cells, image = (self.place + 3).clip(0, 5).astype(int), np.zeros((self.agents, 1, 6, 6), np.uint8)
        image[np.arange(self.agents), 0, cells[:, 0], cells[:, 1]] = 255
        return image

    def observe(self):
        return [self.values(), self.picture()]

    def move(self, push, gear):
        self.speed = self.drag[gear, None] * self.speed + 0.1 * push
        self.place += self.speed

    def step(self, actions):
        self.move(actions.continuous, actions.discrete[:, 0])
        reached, fell = np.hypot(*(self.place - self.target).T) < 0.4, abs(self.place).max(1) > 3
        return self.pay(reached, fell), self.ends(reached | fell)

    def pay(self, reached, fell):
        return {"target": reached, "fall": -1.0 * fell, "time": -0.001}

    def ends(self, over):
        return over


def changed(**members):
    return type("Roller", (Roller,), members)


def with_value(column, change):
    def values(self):
        table = Roller.values(self)
        table[:, column] = change(self, table)
        return table

    return changed(values=values)


def keeps_speed(self, agents):
    speed = self.speed[agents]
    Roller.reset(self, agents)
    self.speed[agents] = speed


def spawns_outside(self, agents):
    Roller.reset(self, agents)
    self.place[agents] *= 6


def by_the_clock(self, push, gear):
    """As with a push in Update(): the faster the game runs, the fewer frames a step has."""
    last, self.then = getattr(self, "then", 0), time.monotonic()
    Roller.move(self, push * (1 if self.then - last > 0.004 else 0.2), gear)


def painted_once(self):
    self.kept = np.where(
        (self.episode_step == 0)[:, None, None, None], Roller.picture(self), getattr(self, "kept", 0)
    )
    return self.kept.astype(np.uint8)


# Name → the scene, the kind of finding, and words from its place.
MISTAKES = {
    "a constant": (with_value(3, lambda *_: 0.5), "constant_value", "speed z"),
    "padding": (with_value(5, lambda *_: 0), "constant_value", "target z"),
    "degrees": (with_value(2, lambda _, table: table[:, 2] * 90 % 360), "wild_scale", "speed x"),
    "tiny": (with_value(0, lambda _, table: table[:, 0] * 1e-5), "wild_scale", "'x'"),
    "world position": (
        with_value(1, lambda self, table: table[:, 1] + 10 * np.arange(self.agents)),
        "world_position",
        "'z'",
    ),
    "a copied line": (with_value(5, lambda _, table: table[:, 4]), "duplicate_value", "target z"),
    "the first area's target": (
        with_value(4, lambda _, table: table[0, 4]),
        "shared_observation",
        "target x",
    ),
    "a black camera": (changed(picture=lambda self: 0 * Roller.picture(self)), "frozen_sensor", "eye"),
    "a stale camera": (changed(picture=painted_once), "frozen_sensor", "eye"),
    "one camera for all": (
        changed(picture=lambda self: Roller.picture(self)[[0] * self.agents]),
        "shared_observation",
        "eye",
    ),
    "an unread action": (
        changed(move=lambda self, push, gear: Roller.move(self, push[:, [0, 0]] * [1, -0.7], gear)),
        "dead_action",
        "push z",
    ),
    "a missing case": (changed(drag=np.array([0.9, 0.5, 0.9])), "dead_action", "boost"),
    "an unread branch": (changed(drag=np.full(3, 0.9)), "dead_action", "branch 0"),
    "velocity kept": (changed(reset=keeps_speed), "state_survives_reset", "speed x"),
    "no ending": (changed(max_steps=None, ends=lambda self, over: False), "never_ends", "Roller"),
    "spawned outside": (changed(reset=spawns_outside), "ends_at_once", "Roller"),
    "no reward": (changed(pay=lambda *_: {"target": 0}), "no_reward", "Roller"),
    "a huge reward": (
        changed(pay=lambda _, reached, fell: {"target": 1e4 * reached}),
        "wild_reward",
        "target",
    ),
    "NaN": (
        with_value(2, lambda _, table: np.where(table[:, 0] > 2, np.nan, table[:, 2])),
        "failed_step",
        "Roller",
    ),
    "logic in Update": (changed(move=by_the_clock), "pace_dependent", "body"),
}


class Meddled(ul.Environment):
    """Roller, with what a scene cannot do. `meddle` changes each step's decisions, or drops some."""

    def __init__(self, meddle):
        super().__init__("Roller")
        self._inner, self._meddle = ul.open(changed()), meddle
        self.add_behavior("Roller", Roller.spec)
        self.reset()

    def on_reset(self, seed):
        self._turn = 0
        return self._report(self._inner.reset())

    def on_step(self, actions):
        self._turn += 1
        everyone = Roller.spec.action_spec.empty_action(12)
        everyone.continuous[self._kept], everyone.discrete[self._kept] = (
            actions["Roller"].continuous,
            actions["Roller"].discrete,
        )
        return self._report(self._inner.step(everyone))

    def _report(self, steps):
        going, ended = steps.decisions, steps.terminals
        reward, self._kept = self._meddle(going, self._turn)
        rows = np.isin(ended.agent_id, self._kept)
        return {
            "Roller": (
                ul.DecisionSteps([one[self._kept] for one in going.raw_obs], reward[self._kept], self._kept),
                ul.TerminalSteps(
                    [one[rows] for one in ended.raw_obs],
                    ended.reward[rows],
                    ended.interrupted[rows],
                    ended.agent_id[rows],
                ),
            )
        }


MEDDLING = {
    None: lambda going, turn: (going.reward, np.arange(12)),
    "early_reward": lambda going, turn: (going.reward + 0.5 * going.first, np.arange(12)),
    "agents_vanish": lambda going, turn: (going.reward, np.arange(3 * (turn > 50), 12)),
}
