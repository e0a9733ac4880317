"""The sweeps that unitylab 0.1.0 ran to write `sweeps/`. That folder is never made again."""

import numpy as np

import unitylab as ul

SMALL = ul.Network(4, 1)


class Lamp(ul.Scene):
    """Say whether the lamp in the picture is on."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((1, 4, 4))], ul.ActionSpec(discrete_branches=(2,)))
    default_agents, max_steps, parameters = 4, 4, {"brightness": 1.0}

    def setup(self):
        self.on = np.zeros(self.agents, bool)

    def reset(self, agents):
        self.on[agents] = self.uniform(agents, 0, 1) < 0.5

    def observe(self):
        return [np.ones((self.agents, 1, 4, 4)) * (self.on * self.params["brightness"]).reshape(-1, 1, 1, 1)]

    def step(self, actions):
        return {"right": actions.discrete[:, 0] == self.on}, False

    def expert(self):
        return self.on.astype(int)


def demonstrations():
    with ul.open(Lamp, seed=0) as env:
        return ul.rollout(env, "expert", episodes=4)


def learn(seed, network=SMALL, signal=None, rewards=None, **options):
    rewards = [ul.Extrinsic(), signal] if signal else rewards
    env = ul.open(Lamp, seed=seed)
    model = ul.PPO(env, seed=seed, network=network, rewards=rewards, buffer_size=32, batch_size=16, **options)
    model.train(100)
    return model


def learning_settings():
    demos = demonstrations()
    lessons = [ul.Lesson(1.0, threshold=-1, min_lesson_length=2), ul.Lesson(ul.Uniform(0.5, 1), name="dim")]
    return [
        # Version 1 described these two in the same words.
        {"network": ul.Network(4, 1, memory=ul.Memory(2, 4))},
        {"network": ul.Network(4, 1, memory=ul.Memory(4, 4))},
        {"signal": ul.Curiosity(network=SMALL)},
        {"signal": ul.GAIL(demos, network=SMALL)},
        {"signal": ul.RND(network=SMALL)},
        {"rewards": [ul.Extrinsic(), ul.RND(network=SMALL)], "learning_rate": 1e-3},
        {"cloning": ul.Cloning(demos), "curriculum": ul.Curriculum(brightness=lessons)},
    ]


def measure(seed, value):
    """Its return is its seed, and its steps tell which of `VALUES` it was given."""
    from unitylab.data.history import History

    history = History()
    history.records.append({"steps": [*map(repr, VALUES)].index(repr(value)), "original_return": seed})
    return history


# Pairs that version 1 described in the same words.
VALUES = [
    *(1, "1"),
    *(0.10000001, 0.10000002),
    *("demos/" * 12 + end for end in "ab"),
    *([0] * 12 + [end] for end in (1, 2)),
    *(np.array([0.0] * 40 + [end]) for end in (1, 2)),
]
