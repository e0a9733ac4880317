"""Playing whole episodes with a policy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unitylab._display import Progress, progress
from unitylab.data.canvas import Painter
from unitylab.data.columns import Array, grown, take
from unitylab.data.conditions import Conditions
from unitylab.data.episodes import Episodes, split_episodes, with_origin
from unitylab.data.errors import SimulationError, warn, whole_number
from unitylab.data.origin import Mode, Origin, mode_in_words
from unitylab.data.protocols import Conditioned, PolicyLike, PolicySource
from unitylab.data.text import counted
from unitylab.data.transitions import Transitions
from unitylab.envs.agent_tracker import AgentTracker
from unitylab.envs.driver import Driver, Others
from unitylab.envs.environment import Environment, stepper_of
from unitylab.envs.jobs import Job, run
from unitylab.envs.onnx.policy import OnnxPolicy, never_samples
from unitylab.envs.policies import behavior_for, make_policy
from unitylab.envs.rollout_buffer import RolloutBuffer

# Environment steps without a word from any awaited agent, after which those agents count as vanished.
PATIENCE = 2000


def rollout(
    env: Environment,
    policy: PolicyLike = "random",
    *,
    episodes: int = 10,
    behavior: str | None = None,
    others: Others = None,
    max_steps: int = 10_000,
    seed: int | None = None,
    deterministic: bool = False,
    train_mode: bool | None = None,
) -> Episodes:
    """Reset, and return the first `episodes` episodes to start, each played to its end.

    Taking the first to *end* would favour short ones. An episode that reaches `max_steps` counts as
    interrupted. `others` is a policy for every other behaviour, or a dict of them by name; without it they
    idle. `seed` seeds the reset and every policy. In its own environment, a model plays under its own
    lessons.
    """
    stepper_of(env).require_open()
    conditions = policy.conditions_in(env) if isinstance(policy, Conditioned) else Conditions()
    return run(
        playing(
            conditions, env, policy, episodes, behavior, max_steps, seed, deterministic, train_mode, others
        )
    )


def playing(
    conditions: Conditions,
    env: Environment,
    policy: PolicyLike,
    episodes: int,
    behavior: str | None,
    max_steps: int,
    seed: int | None = None,
    deterministic: bool = False,
    train_mode: bool | None = None,
    others: Others = None,
    show: Callable[..., Progress] = progress,
) -> Job[Episodes]:
    """`rollout` under these conditions, whichever the policy would bring."""
    stepper = stepper_of(env)
    count, limit = whole_number("episodes", episodes), whole_number("max_steps", max_steps)
    key = behavior_for(env, behavior, policy)
    policy_seed = int(stepper.rng.integers(2**31)) if seed is None else whole_number("seed", seed, 0)
    act = make_policy(env, key, policy, policy_seed, deterministic)
    driver = Driver(env, {key: act}, others, seed=policy_seed, deterministic=deterministic)
    mode = _mode(policy, deterministic)
    title = ", ".join(filter(None, [f"Playing {env.name}", mode_in_words(mode)]))

    stepper.take_over()
    with (
        stepper.under(conditions),
        stepper.in_mode(train_mode),
        show(title, count, "episodes") as shown,
    ):
        origin = Origin(mode).reshaped(stepper.shaping, from_original=True)
        yield from stepper.abandoning()  # episodes that an interrupted step starts are not ours
        chosen = _ChosenEpisodes(stepper.trackers[key], count, limit)
        yield from stepper.resetting(seed=seed)
        while chosen.ended < count:
            steps = yield from driver.stepping()
            chosen.add(steps[key].transitions)
            if chosen.stuck():
                yield from stepper.resetting()
            shown.update(chosen.ended, real_time=not stepper.train_mode)
            yield 0.0
    return chosen.episodes(env.painter(key), origin)


def _mode(policy: PolicyLike, deterministic: bool) -> Mode | None:
    if isinstance(policy, OnnxPolicy) and never_samples(policy):
        return "likeliest"
    if isinstance(policy, PolicySource):
        return "likeliest" if deterministic else "sampled"
    return None


class _ChosenEpisodes:
    """Records the episodes whose serial numbers fall in a window, and knows when all have ended."""

    def __init__(self, tracker: AgentTracker, count: int, max_steps: int) -> None:
        self._tracker, self._count, self._max_steps = tracker, count, max_steps
        self._first = tracker.episodes_started
        # Both by serial number, counted from the first.
        self._moved: Array = np.zeros(count, bool)
        self._over: Array = np.zeros(count, bool)
        self._buffer = RolloutBuffer()
        self._silence = 0
        self._anyone_moved = False  # since the last long silence
        self._vacancies = 0  # left by agents that vanished before their first move
        self._outran_limit = False
        self.ended = 0

    def add(self, batch: Transitions | None) -> None:
        self._silence += 1
        if batch is None:
            return
        self._anyone_moved = True
        index = batch.episode - self._first
        if self._vacancies:
            self._fill_vacancies(index[(batch.step == 0) & (index >= self._count)])
        wanted = (index < len(self._over)) & ~self._over.take(index, mode="clip")
        if not wanted.any():
            return
        if not wanted.all():
            batch, index = take(batch, wanted), index[wanted]
        at_limit = (batch.step + 1 >= self._max_steps) & ~batch.ended
        if at_limit.any():
            batch = replace(batch, interrupted=batch.interrupted | at_limit)
            self._outran_limit = True
        self._buffer.add(batch)
        self._silence = 0
        self._moved[index] = True
        self._over[index] = batch.ended
        self.ended += int(batch.ended.sum())

    def stuck(self) -> bool:
        """Whether the episodes still needed can start only after a reset."""
        started = self._tracker.episodes_started - self._first
        if self._silence >= PATIENCE:
            self._give_up_on(started)
        elif not (self._outran_limit and self._over[:started].all()):
            return False
        self._silence, self._outran_limit = 0, False
        return self.ended < self._count

    def _give_up_on(self, started: int) -> None:
        """End the episodes of vanished agents."""
        if not self._anyone_moved:
            raise SimulationError(
                f"No agent of {self._tracker.name} has made a move in {PATIENCE:,} steps. "
                "Check that its agents are enabled and keep asking for decisions."
            )
        moved = self._moved[:started][~self._over[:started]]
        self.ended += int(moved.sum())
        self._vacancies += int((~moved).sum())
        self._over[:started] = True
        self._anyone_moved = False

    def _fill_vacancies(self, candidates: Array) -> None:
        """Let later episodes stand in for those that never got going."""
        chosen = np.sort(candidates)[: self._vacancies]
        size = max(len(self._over), int(chosen.max(initial=0)) + 1)
        self._moved, self._over = grown(self._moved, size), grown(self._over, size, fill=True)
        self._over[chosen] = False
        self._vacancies -= len(chosen)

    def episodes(self, painter: Painter | None, origin: Origin) -> Episodes:
        runs, _ = self._buffer.drain()
        played = [with_origin(one, origin) for one in split_episodes(self._tracker.spec, runs, painter)]
        vanished = [episode for episode in played if episode.outcome == "unfinished"]
        for episode in vanished:
            episode.interrupted = True
        if vanished:
            warn(f"The agent vanished midway in {counted(len(vanished), 'episode')}, counted as interrupted.")
        in_starting_order = np.argsort(runs.moves.episode[runs.starts])
        return Episodes([played[index] for index in in_starting_order], name=self._tracker.name)
