"""Whatever agents do, and in whatever order they report it, the episodes assembled are those they lived."""

import warnings
from dataclasses import dataclass, field
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unitylab as ul
from tests.support.mocks import Staggered
from unitylab.data.episodes import split_episodes
from unitylab.envs import agent_tracker
from unitylab.envs.rollout_buffer import RolloutBuffer

SPEC = ul.BehaviorSpec([ul.ObservationSpec((2,)), ul.ObservationSpec((1, 2, 2))], ul.ActionSpec(2, (3, 2)))
EVENTS = ["decide"] * 4 + ["wait", "wait", "finish", "interrupt", "finish and decide", "vanish"]

schedules = st.integers(1, 5).flatmap(
    lambda seats: st.lists(st.tuples(*[st.sampled_from(EVENTS)] * seats), min_size=1, max_size=25)
)
seeds = st.integers(0, 2**16)


@dataclass
class Life:
    """One episode, written down by the agent that lived it."""

    agent_id: int
    number: int  # among the episodes of this id since the reset
    seen: list = field(default_factory=list)
    actions: list = field(default_factory=list)
    outcome: str = "unfinished"

    def __len__(self):
        return len(self.seen) - 1


class World(ul.Environment):
    """At each step the agent in each seat does what the schedule says. The schedule repeats."""

    def __init__(self, schedule, fresh_ids, seed):
        super().__init__()
        self.schedule, self.fresh_ids, self.rng = schedule, fresh_ids, np.random.default_rng(seed)
        self.unused_ids = iter(self.rng.permutation(5000).tolist())
        self.ids = [next(self.unused_ids) for _ in schedule[0]]
        self.lives, self.clock = [], 0
        self.add_behavior("World", SPEC)

    def on_reset(self, seed):
        self.living, self.episodes_of = {}, {}
        return self.advance()

    def on_step(self, actions):
        for row, life in enumerate(self.asked):
            life.actions.append([*actions["World"].continuous[row], *actions["World"].discrete[row]])
        return self.advance()

    def advance(self):
        events = self.schedule[self.clock % len(self.schedule)]
        self.clock += 1
        decisions, terminals, self.asked = [], [], []
        paid = [name for name in ("food", "harm") if self.rng.random() < 0.7]  # terms come and go
        for seat in self.rng.permutation(len(events)):
            event = events[seat]
            if event.startswith(("finish", "interrupt")):
                terminals.append(self.look(seat, paid, interrupted=event == "interrupt"))
                life = self.living.pop(self.ids[seat], None)  # None: the id ends without having decided
                if life is not None:
                    life.seen.append({**terminals[-1], "mask": np.zeros(5, bool)})
                    life.outcome = "interrupted" if event == "interrupt" else "finished"
            if event == "vanish" or (self.fresh_ids and event not in ("decide", "wait")):
                self.ids[seat] = next(self.unused_ids)
            if event.endswith("decide"):
                decisions.append(self.look(seat, paid))
                self.asked.append(self.life_of(self.ids[seat]))
                self.asked[-1].seen.append(decisions[-1])
        masks = np.split(column(decisions, "mask").reshape(-1, 5), [3], axis=1)
        return {
            "World": (
                ul.DecisionSteps(**batch(decisions, paid), action_mask=masks),
                ul.TerminalSteps(**batch(terminals, paid), interrupted=column(terminals, "interrupted")),
            )
        }

    def life_of(self, agent):
        if agent not in self.living:
            self.episodes_of[agent] = self.episodes_of.get(agent, -1) + 1
            self.living[agent] = Life(agent, self.episodes_of[agent])
            self.lives.append(self.living[agent])
        return self.living[agent]

    def look(self, seat, paid, interrupted=False):
        mask = self.rng.random(5) < 0.5
        mask[[self.rng.integers(3), 3 + self.rng.integers(2)]] = False
        terms = {name: self.rng.integers(-8, 8) / 4 * (name in paid) for name in ("food", "harm")}
        return {
            "id": self.ids[seat],
            "vector": self.rng.random(2, np.float32),
            "image": self.rng.integers(256, size=(1, 2, 2), dtype=np.uint8),
            "mask": mask,
            "reward": sum(terms.values()),
            "interrupted": interrupted,
            **terms,
        }


def column(rows, name):
    return np.array([row[name] for row in rows])


def batch(rows, paid):
    return {
        "obs": [column(rows, "vector"), column(rows, "image")],
        "reward": column(rows, "reward"),
        "agent_id": column(rows, "id"),
        "terms": {name: column(rows, name) for name in paid},
    }


def wander(decisions):
    """Allowed actions that differ from one observation to the next."""
    choices = [(~forbidden).cumsum(axis=1).argmax(axis=1) for forbidden in decisions.action_mask]
    return ul.ActionTuple(decisions.obs[0] * 2 - 1, np.stack(choices, axis=1))


def assert_lived(episode, life, outcome, length):
    seen = life.seen[: length + 1]
    assert (episode.agent_id, len(episode), episode.outcome) == (life.agent_id, length, outcome)
    assert np.array_equal(episode.obs[0], column(seen, "vector"))
    assert episode.raw_obs[1].dtype == np.uint8
    assert np.array_equal(episode.obs[1], column(seen, "image") / np.float32(255))
    assert np.array_equal(np.hstack(episode.action_mask), column(seen, "mask"))
    actions = np.hstack([episode.actions.continuous, episode.actions.discrete])
    assert np.array_equal(actions, life.actions[:length])
    assert np.array_equal(episode.rewards, column(seen[1:], "reward"))
    assert set(episode.terms) <= {"food", "harm"}
    for name in ("food", "harm"):
        assert np.array_equal(episode.terms.get(name, np.zeros(length)), column(seen[1:], name))


def assert_accounted_for(world, part):
    listed = {agent.agent_id: agent for agent in world.agents}
    assert len(listed) == len(world.agents)
    assert {i for i, agent in listed.items() if agent.status in ("deciding", "waiting")} == set(world.living)
    assert {i for i, agent in listed.items() if agent.just_ended} == set(part.terminals)
    assert set(listed) == {*part.decisions, *part.terminals, *part.waiting, *part.resting}
    assert part.decisions.first.tolist() == [len(life) == 0 for life in world.asked]
    for agent_id, life in world.living.items():
        agent = listed[agent_id]
        assert (agent.status == "deciding") == (agent_id in part.decisions)
        assert (agent.episode, agent.step) == (life.number, len(life))
        assert agent.return_so_far == column(life.seen[1:], "reward").sum()


@settings(max_examples=70)
@given(schedules, st.booleans(), seeds, st.sets(st.integers(0, 29), max_size=2), st.sampled_from([1, 200]))
def test_assembled_episodes_are_those_lived(schedule, fresh_ids, seed, resets, steps_listed):
    world, buffer = World(schedule, fresh_ids, seed), RolloutBuffer()
    with mock.patch.object(agent_tracker, "STEPS_LISTED_AFTER_ENDING", steps_listed):
        steps = world.reset()
        for clock in range(30):
            actions = wander(steps.decisions) if len(steps.decisions) else None
            steps = world.reset() if clock in resets else world.step(actions)
            assert_accounted_for(world, steps["World"])
            if steps["World"].transitions is not None:
                buffer.add(steps["World"].transitions)
    lives = [life for life in world.lives if len(life)]
    assert len(buffer) == sum(map(len, lives))
    if lives:
        runs, _ = buffer.drain()
        episodes = split_episodes(SPEC, runs, None)
        for index, life in zip(np.argsort(runs.moves.episode[runs.starts]), lives, strict=True):
            assert_lived(episodes[index], life, life.outcome, len(life))


@settings(max_examples=60)
@given(schedules, st.booleans(), seeds, st.integers(1, 8), st.integers(1, 8))
def test_a_rollout_is_the_first_episodes_lived(schedule, fresh_ids, seed, count, max_steps):
    everyone = [("decide",) * len(schedule[0])]
    world = World(everyone * 2 + schedule, fresh_ids, seed)  # so that somebody moves, sooner or later
    patience = 3 * len(world.schedule)
    with mock.patch("unitylab.envs.rollout.PATIENCE", patience), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The agent vanished")
        episodes = ul.rollout(world, wander, episodes=count, max_steps=max_steps)
    life_starting_with = {life.seen[0]["vector"].tobytes(): n for n, life in enumerate(world.lives)}
    numbers = [life_starting_with[episode.obs[0][0].tobytes()] for episode in episodes]
    assert numbers == sorted(set(numbers))
    assert len(numbers) == count
    # Only an agent that vanished before its first move is passed over, and a later one stands in for it.
    first_to_start = [n for n, life in enumerate(world.lives[:count]) if len(life)]
    assert numbers[: len(first_to_start)] == first_to_start
    for episode, number in zip(episodes, numbers, strict=True):
        life = world.lives[number]
        finished = life.outcome == "finished" and len(life) <= max_steps
        assert_lived(episode, life, "finished" if finished else "interrupted", min(len(life), max_steps))


@pytest.mark.parametrize("periods", [(1, 1, 1), (1, 2, 3)])
def test_fresh_ids_do_not_pile_up(periods):
    env = Staggered(periods, (1, 2, 1), fresh_ids=True)
    env.reset()
    for _ in range(300):
        steps = env.step()
        assert 3 <= len(env.agents) <= 6
        assert steps.decisions.slot.max(initial=0) < 12
    assert env.ids_given > 300
