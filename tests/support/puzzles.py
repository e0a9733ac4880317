"""Scenes of any shape, and tiny ones that cannot be solved without one ability."""

import numpy as np

import unitylab as ul

ACTIONS = {
    "continuous": ul.ActionSpec(2),
    "discrete": ul.ActionSpec(0, (3, 2)),
    "hybrid": ul.ActionSpec(1, (3,)),
}


def drift(actions="hybrid", camera=False, side=6):
    """A point that the actions push about. Episodes end both ways, and `wind` is a parameter."""
    sensors = [ul.ObservationSpec((2,), name="place")]
    sensors += [ul.ObservationSpec((1, side, side), name="camera")] * camera

    class Drift(ul.Scene):
        spec = ul.BehaviorSpec(sensors, ACTIONS[actions])
        default_agents = 32
        max_steps = 6
        parameters = {"wind": 0.0}
        limits = {"wind": (-1, 1)}

        def setup(self):
            self.place = np.zeros((self.agents, 2))

        def reset(self, agents):
            self.place[agents] = self.uniform(agents, -1, 1, size=2)

        def observe(self):
            picture = 128 + 100 * np.sin(self.place[:, :1] * np.arange(side**2))
            return [self.place, picture.astype(np.uint8).reshape(-1, 1, side, side)][: len(sensors)]

        def step(self, actions):
            push = np.concatenate([actions.continuous, actions.discrete - 1], axis=1)
            self.place += 0.3 * push + self.params["wind"][:, None]
            distance = np.abs(self.place).max(axis=1)
            return {"near": 1 - distance}, distance > 1.2

        def expert(self):
            split, push = self.spec.action_spec.continuous_size, -self.place.clip(-1, 1)
            return ul.ActionTuple(push[:, :split], (push[:, split:] > 0).astype(int))

    return Drift


class Visits(ul.RewardSignal):
    """A user's own signal with state: it pays less for a half of the first sensor that it has seen more."""

    def setup(self, spec, seed, device):
        self.counts = np.ones(2)

    def reward(self, batch):
        return self.counts[self.halves(batch)] ** -0.5

    def update(self, batch):
        self.counts += np.bincount(self.halves(batch), minlength=2)

    def halves(self, batch):
        return (batch.next_obs[0][:, 0] > 0).astype(int)

    def state_dict(self):
        return {"counts": self.counts}

    def load_state_dict(self, state):
        self.counts = state["counts"]


class Guess(ul.Scene):
    """Pays 1 for naming a coin. Subclasses show it in one way each, unless the parameter `shown` is 0."""

    default_agents = 32
    parameters = {"shown": 1.0}
    spec = ul.BehaviorSpec([ul.ObservationSpec((2,))], ul.ActionSpec(0, (2,)))

    def setup(self):
        self.coin = np.zeros(self.agents, int)

    def reset(self, agents):
        self.coin[agents] = self.uniform(agents) < 0.5

    def cue(self):
        return (2 * self.coin - 1) * self.params["shown"]

    def step(self, actions):
        return {"right": actions.discrete[:, 0] == self.coin}, True


class Recall(Guess):
    """The coin is seen at the first step, and asked for at the third."""

    def observe(self):
        return [np.column_stack([self.cue() * (self.episode_step == 0), self.episode_step])]

    def step(self, actions):
        asked = self.episode_step == 2
        return {"right": asked & (actions.discrete[:, 0] == self.coin)}, asked

    def expert(self):
        return (self.coin * (self.episode_step == 2))[:, None]


class Look(Guess):
    """The coin lights the left or the right half of a picture."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((1, 20, 20))], ul.ActionSpec(0, (2,)))

    def observe(self):
        lit = self.cue()[:, None] * (np.arange(20) - 9.5) > 0
        return [np.broadcast_to(255 * lit[:, None, None], (self.agents, 1, 20, 20)).astype(np.uint8)]


class Obey(Guess):
    """A goal sensor says whether to repeat what is seen, or to give its opposite."""

    goal = ul.ObservationSpec((2,), observation_type=ul.ObservationType.GOAL_SIGNAL)
    spec = ul.BehaviorSpec([ul.ObservationSpec((1,)), goal], ul.ActionSpec(0, (2,)))

    def setup(self):
        super().setup()
        self.seen = np.zeros(self.agents)

    def reset(self, agents):
        super().reset(agents)
        self.seen[agents] = np.sign(self.uniform(agents, -1, 1))

    def observe(self):
        order = self.cue() * self.seen
        return [self.seen[:, None], np.column_stack([order > 0, order < 0])]


class Avoid(Guess):
    """Nothing is seen, but the wrong answer is masked."""

    def observe(self):
        return [np.zeros((self.agents, 2))]

    def masks(self):
        return [np.column_stack([self.cue() > 0, self.cue() < 0])]


def every_signal(demos, other_demos):
    network = ul.Network(8, normalize=True)
    return [
        ul.Extrinsic(),
        ul.GAIL(demos, network=network, strength=0.5),
        ul.GAIL(other_demos, use_actions=False, network=network, gamma=0.9),
        ul.GAIL(demos, use_vail=True, network=network),
        ul.Curiosity(network=network),
        ul.RND(network=network),
        Visits(strength=2),
    ]
