"""The few seconds of play that a check is made from."""

from __future__ import annotations

import copy
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from unitylab._display import Progress
from unitylab.data.actions import ActionTuple
from unitylab.data.columns import PerSlot, bytes_in
from unitylab.data.errors import NoAnswerError
from unitylab.data.protocols import PolicyLike
from unitylab.data.specs import ActionSpec
from unitylab.data.steps import DecisionSteps, Steps
from unitylab.diagnosis.checking.attendance import Attendance
from unitylab.diagnosis.checking.pace import is_in_doubt
from unitylab.diagnosis.checking.sample import FAST, HELD, IDLE, OWN, PLAYERS, RANDOM, REAL_TIME, Sample
from unitylab.envs.checks import legal_actions
from unitylab.envs.driver import Driver
from unitylab.envs.environment import Environment, stepper_of
from unitylab.envs.jobs import Job
from unitylab.envs.policies import make_policy, random_actions
from unitylab.envs.rollout_buffer import RolloutBuffer

LONG_EPISODE = 1500  # decisions. Unity's own examples stop at 1,000
_ENOUGH_STEPS, _FEWEST_TURNS = 8000, 400  # of all agents together, and of the environment
_MOST_STEPS, _MOST_BYTES = 20_000, 2**26  # that are kept of each behaviour and player
_ROUNDS, _PACE_ROUNDS, _PACE_DECISIONS, _PACE_TRIES = 10, 6, 20, 12
_PATIENCE = 5.0  # seconds, at least, that one step may take


class Play:
    """Whatever has been played can be judged, however it was stopped."""

    def __init__(self, env: Environment, seconds: float, shown: Progress) -> None:
        self._env, self._stepper, self._seconds, self._shown = env, stepper_of(env), seconds, shown
        self._buffers: defaultdict[str, RolloutBuffer] = defaultdict(RolloutBuffer)
        self._paced: defaultdict[str, RolloutBuffer] = defaultdict(RolloutBuffer)  # to look at on the way
        self._decisions: defaultdict[str, Counter[int]] = defaultdict(Counter)  # by slot, in this round
        self._kept: defaultdict[tuple[str, str], float] = defaultdict(float)  # as a share of the limit
        self.attendance: defaultdict[str, Attendance] = defaultdict(Attendance)  # during the long run
        self._clock, self._started = 0, time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def running(self, own: Mapping[str, PolicyLike]) -> Job[None]:
        with self._stepper.in_mode(True):
            yield from self._stepper.resetting()  # off the clock, as the Editor may be waiting for Play
            self._started = time.monotonic()
            yield from self._round(RANDOM, 0.45, lambda turns: not self._is_enough(turns))
            for _ in range(_ROUNDS):
                yield from self._round(HELD, 0.15 / _ROUNDS, lambda turns: turns < 60)
            for _ in range(3):
                yield from self._round(IDLE, 0.01, lambda turns: turns < 10)
            if own:
                yield from self._round(OWN, 0.12, lambda turns: turns < _FEWEST_TURNS, own)
        for _ in range(_PACE_TRIES):
            yield from self._at_both_paces()
            so_far = self._drained(copy.deepcopy(self._paced))
            if self.elapsed > 0.8 * self._seconds or not any(map(is_in_doubt, so_far.values())):
                break

    def samples(self) -> dict[str, Sample]:
        return self._drained(self._buffers)

    def _drained(self, buffers: Mapping[str, RolloutBuffer]) -> dict[str, Sample]:
        return {
            key: Sample(key, self._env.behaviors[key], *buffer.drain(), self._env.painter(key))
            for key, buffer in buffers.items()
        }

    def _at_both_paces(self) -> Job[None]:
        """Agents may decide on different turns, so it is their decisions that are counted."""

        def is_short(_: int) -> bool:
            return min((max(one.values()) for one in self._decisions.values()), default=0) < _PACE_DECISIONS

        with self._stepper.in_mode(False):
            turns = yield from self._round(REAL_TIME, 0.2, is_short)
        with self._stepper.in_mode(True):
            for _ in range(_PACE_ROUNDS):
                yield from self._round(FAST, 0.2, lambda so_far: so_far < turns)
                if self.elapsed > self._seconds:
                    break

    def _is_enough(self, turns: int) -> bool:
        return turns >= _FEWEST_TURNS and all(
            one.steps >= _ENOUGH_STEPS and (one.endings or one.longest_episode > LONG_EPISODE)
            for one in self.attendance.values()
        )

    def _round(
        self,
        player: str,
        share: float,
        goes_on: Callable[[int], bool],
        own: Mapping[str, PolicyLike] | None = None,
    ) -> Job[int]:
        """From a reset, for at most this share of the time. Returns the number of turns."""
        seed, turns = int(self._stepper.rng.integers(2**31)), 0
        policies = {key: make_policy(self._env, key, one, seed, False) for key, one in (own or {}).items()}
        for number, (key, spec) in enumerate(self._env.behaviors.items() if player == HELD else ()):
            policies[key] = _Holding(spec.action_spec, np.random.default_rng([seed, number]))
        driver = Driver(self._env, policies, "idle" if player == IDLE else "random", seed=seed)
        steps = (
            self._stepper.steps if player == RANDOM else (yield from self._timed(self._stepper.resetting()))
        )
        self._decisions.clear()
        self._keep(player, steps)
        until = self.elapsed + share * self._seconds
        while goes_on(turns) and (self.elapsed < until or turns < 2):
            self._keep(player, (yield from self._timed(driver.stepping())))
            turns += 1
            self._shown.update(min(100, 100 * self.elapsed / self._seconds))
            yield 0.0
        return turns

    def _timed(self, job: Job[Steps]) -> Job[Steps]:
        """A game with no agent left never answers, and the Editor would be waited for without end."""
        patience, started = max(_PATIENCE, self._seconds), time.monotonic()
        try:
            while time.monotonic() - started < patience:
                yield next(job)
        except StopIteration as end:
            return end.value
        finally:
            job.close()
        raise NoAnswerError(f"No agent has asked for a decision in {patience:g} s.")

    def _keep(self, player: str, steps: Steps) -> None:
        self._clock += 1
        for key, part in steps.items():
            if player == RANDOM:
                self.attendance[key].note(self._clock, part)
            if batch := part.transitions:
                self._decisions[key].update(batch.slot.tolist())
            if batch and self._kept[key, player] < 1:
                self._kept[key, player] += max(len(batch) / _MOST_STEPS, bytes_in(batch.after) / _MOST_BYTES)
                notes = {"clock": self._clock, "player": PLAYERS.index(player)}
                columns = {name: np.full(len(batch), value) for name, value in notes.items()}
                self._buffers[key].add(batch, columns)
                if player in (FAST, REAL_TIME):
                    self._paced[key].add(batch, columns)


class _Holding:
    """Random actions mostly cancel out. Held for a while, they get somewhere."""

    def __init__(self, spec: ActionSpec, rng: np.random.Generator) -> None:
        self._spec, self._rng = spec, rng
        self._continuous, self._discrete = (
            PerSlot((spec.continuous_size,)),
            PerSlot((spec.discrete_size,), int),
        )

    def __call__(self, decisions: DecisionSteps) -> ActionTuple:
        fresh, slots = random_actions(self._spec, decisions, self._rng), decisions.slot
        changing = decisions.first | (self._rng.random(len(slots)) < 0.1)
        self._continuous[slots[changing]] = fresh.continuous[changing]
        self._discrete[slots[changing]] = fresh.discrete[changing]
        held = ActionTuple(self._continuous[slots], self._discrete[slots])
        return legal_actions(self._spec, decisions, held, lambda _: None)
