"""Stand-ins for a simulator, written with public names only."""

import numpy as np

import unitylab as ul


class Staggered(ul.Environment):
    """Agents that decide at different rates, as in Unity. Each is paid for its own last action.

    Agent k decides every `periods[k]` ticks and observes (target, decisions so far, k). Its next report pays
    1 - |action - target|, so an action that reaches the wrong agent shows. After `lengths[k]` decisions
    (None: never) its episode ends, one tick later, and the next begins when its turn comes round. So there
    are steps with terminals only, agents listed twice, and absent agents. Rows come in shuffled order.
    """

    spec = ul.BehaviorSpec([ul.ObservationSpec((3,), name="state")], ul.ActionSpec(1))

    def __init__(
        self, periods=(1, 2, 3), lengths=(4, 5, 6), *, fresh_ids=False, behaviors=("Mock?team=0",), seed=0
    ):
        super().__init__(seed=seed)
        self.periods, self.lengths, self.fresh_ids = periods, lengths, fresh_ids
        self.rng = np.random.default_rng(seed)
        self.received = []  # the actions of every step
        self.resets = self.closes = self.ids_given = 0
        for key in behaviors:
            self.add_behavior(key, self.spec)

    def on_reset(self, seed):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.resets += 1
        self.tick = self.ids_given = 0
        self.teams = {key: [self.spawn(k) for k in range(len(self.periods))] for key in self.behaviors}
        return self.report()

    def on_step(self, actions):
        self.received.append(actions)
        for key, asked in self.asked.items():
            for agent, action in zip(asked, actions[key].continuous[:, 0], strict=True):
                agent["reward"] = 1 - abs(action - agent["target"])
                agent["decisions"] += 1
        while True:
            self.tick += 1
            report = self.report()
            if any(len(batch) for batches in report.values() for batch in batches):
                return report

    def on_close(self):
        self.closes += 1

    def expert(self, behavior):
        return lambda decisions: decisions.obs[0][:, :1]

    def spawn(self, k, agent_id=None):
        if agent_id is None:
            agent_id, self.ids_given = 10 + 7 * self.ids_given, self.ids_given + 1  # neither dense nor from 0
        return {"k": k, "id": agent_id, "decisions": 0, "reward": 0.0, "target": 0.0}

    def report(self):
        report, self.asked = {}, {}
        for key, team in self.teams.items():
            ended = [agent for agent in team if agent["decisions"] == self.lengths[agent["k"]]]
            for agent in ended:
                team[agent["k"]] = self.spawn(agent["k"], None if self.fresh_ids else agent["id"])
            due = [team[k] for k in self.rng.permutation(len(team)) if self.tick % self.periods[k] == 0]
            for agent in due:
                agent["target"] = np.float32(self.rng.uniform(-1, 1))
            obs, reward, ids = _columns(ended)
            terminals = ul.TerminalSteps(obs, reward, np.zeros(len(ended), bool), ids)
            report[key], self.asked[key] = (ul.DecisionSteps(*_columns(due)), terminals), due
        return report


def _columns(agents):
    obs = np.array([(agent["target"], agent["decisions"], agent["k"]) for agent in agents]).reshape(-1, 3)
    return [obs], [agent["reward"] for agent in agents], [agent["id"] for agent in agents]


class Slow(Staggered):
    """Like a player in another process: each report arrives through `on_wait`, on the `polls`-th call."""

    def __init__(self, *args, polls=3, **options):
        super().__init__(*args, **options)
        self.polls, self.owed = polls, None

    def on_reset(self, seed):
        self.owe(super().on_reset(seed))

    def on_step(self, actions):
        self.owe(super().on_step(actions))

    def owe(self, report):
        assert self.owed is None, "a command was sent before the last one was answered"
        self.owed, self.polls_left = report, self.polls

    def on_wait(self, seconds):
        self.polls_left -= 1
        if self.polls_left > 0:
            return None
        report, self.owed = self.owed, None
        return report


class Replay(ul.Environment):
    """Plays back a list of (decisions, terminals) from each reset, and reports nobody after the last."""

    def __init__(self, spec, script):
        super().__init__()
        self.script = script
        self.add_behavior("Replay", spec)

    def on_reset(self, seed):
        self.remaining = iter(self.script)
        return self.on_step({})

    def on_step(self, actions):
        batches = next(self.remaining, None)
        return {} if batches is None else {"Replay": batches}


class Dial(ul.Scene):
    """Hybrid actions, a mask, a byte image, a parameter and two terms. Option 2 ends the episode."""

    spec = ul.BehaviorSpec(
        [ul.ObservationSpec((1,), name="dial"), ul.ObservationSpec((1, 2, 2), name="camera")],
        ul.ActionSpec(2, (3,)),
    )
    default_agents = 3
    max_steps = 6
    parameters = {"speed": 1.0}

    def setup(self):
        self.dial = np.zeros(self.agents)

    def reset(self, agents):
        self.dial[agents] = self.uniform(agents)

    def observe(self):
        return [self.dial[:, None], np.full((self.agents, 1, 2, 2), 51, np.uint8)]

    def masks(self):
        return [np.tile([True, False, False], (self.agents, 1))]

    def step(self, actions):
        self.dial += self.params["speed"] * actions.continuous[:, 0]
        return {"turn": actions.continuous[:, 0], "time": -0.25}, actions.discrete[:, 0] == 2

    def draw(self, canvas, agent):
        canvas.circle(agent.dial, 0, 0.1, "red")
