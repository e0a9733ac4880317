"""Where an audit or a repair plays and trains, leaving the user's environment as it was."""

from __future__ import annotations

import contextlib
import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from unitylab.data.conditions import Conditions
from unitylab.data.episodes import Episodes
from unitylab.data.protocols import PolicyLike
from unitylab.data.shaping import Shaping
from unitylab.diagnosis.budget import Budget, Silent
from unitylab.envs.driver import Others
from unitylab.envs.environment import Environment, stepper_of
from unitylab.envs.jobs import Job
from unitylab.envs.rollout import playing
from unitylab.scenes.environment import SceneEnvironment
from unitylab.training.algorithms.ppo import PPO
from unitylab.training.devices import has_images
from unitylab.training.loop import training
from unitylab.training.rewards.signal import RewardSignal, copy_of
from unitylab.training.settings import Network

_SHORTEST_HORIZON, LONGEST_EPISODE = 10, 1000
FEWEST_EPISODES = 12
USUAL_AGENTS = 32  # in the copy for a learner that is not small
_ROUNDS = 24  # of one episode for each agent, that the budget must hold
_LEAST_TO_SETTLE = 20_000  # steps
P = TypeVar("P", bound=PPO)


@dataclass(frozen=True)
class Setting:
    """All that decides what a learner would learn, as it was when the audit began."""

    env: Environment
    behavior: str
    conditions: Conditions
    signals: Sequence[RewardSignal]
    others: Others
    train_mode: bool

    def paying(self, shaping: Shaping) -> Setting:
        return replace(self, conditions=replace(self.conditions, shaping=shaping))


class Arena:
    """A scene is copied, so that not even its episodes are disturbed. Any other environment is borrowed."""

    def __init__(
        self,
        setting: Setting,
        budget: Budget,
        may_copy: bool = True,
        seed: int | None = None,
        most_agents: int = 64,
    ) -> None:
        """More agents make a copy quicker, and fewer give a learner longer runs to learn from."""
        self.setting, self.budget, self.env = setting, budget, setting.env
        self.rng = copy.deepcopy(stepper_of(setting.env).rng) if seed is None else np.random.default_rng(seed)
        limit = setting.env.step_limit_of(setting.behavior) or LONGEST_EPISODE
        if may_copy and isinstance(setting.env, SceneEnvironment):
            agents = int(np.clip(budget.steps // (_ROUNDS * limit), FEWEST_EPISODES, most_agents))
            self.env = setting.env.spare(agents, self.seed())
        self._stepper = stepper_of(self.env)
        self.agents = max(1, len(self._stepper.trackers[setting.behavior].agents()))
        self.crowd = max(self.agents, FEWEST_EPISODES)  # the episodes of one round
        self.horizon = max(_SHORTEST_HORIZON, min(LONGEST_EPISODE, budget.steps // (12 * self.crowd)))
        self._limit = setting.env.step_limit_of(setting.behavior) or math.inf
        self.spec = self.env.behaviors[setting.behavior]

    @property
    def cut_at(self) -> int:
        """The horizon, or 0 if the game's own limit comes first."""
        return self.horizon if self.horizon < self._limit else 0

    @property
    def round(self) -> int:
        """The most steps that one episode for each agent takes."""
        return self.crowd * int(min(self.horizon, self._limit))

    def fitting_horizon_to_time(self) -> Job[None]:
        """Episodes are played to their end, so with a slow player one round could outlast the budget."""
        if isinstance(self.env, SceneEnvironment) or math.isinf(self.budget.seconds):
            return
        started, moves = self.budget.elapsed, self._stepper.moves
        yield from self.play("random", self.agents, max_steps=_SHORTEST_HORIZON)
        pace = (self._stepper.moves - moves) / (self.budget.elapsed - started)
        affordable = int(self.budget.seconds / 8 * pace * self.agents / self.crowd)
        if affordable < self.horizon:
            self.horizon, self.budget.ran_out_of_time = max(_SHORTEST_HORIZON, affordable), True

    def seed(self) -> int:
        return int(self.rng.integers(2**31))

    def play(self, policy: PolicyLike, episodes: int = 0, **options: Any) -> Job[Episodes]:
        setting, stepper = self.setting, self._stepper
        # A player cannot be reseeded. A scene that is the user's own must not be.
        seed = None if self.env is setting.env else self.seed()
        options = {"max_steps": self.horizon, "train_mode": setting.train_mode, "seed": seed, **options}
        with self._paying():
            job = playing(
                setting.conditions,
                self.env,
                policy,
                episodes or self.crowd,
                setting.behavior,
                others=setting.others,
                show=Silent,
                **options,
            )
            return (yield from self._counted(job, lambda: stepper.moves * self.agents))

    def learner(self, kind: type[P], small: bool = True, **options: Any) -> P:
        """A new model with copies of the signals. A `small` one learns small games as well, and sooner."""
        wide = has_images(self.spec) or not small
        model = kind(
            self.env,
            self.setting.behavior,
            seed=self.seed(),
            rewards=[copy_of(signal) for signal in self.setting.signals],
            network=None if wide else Network(hidden_units=64),
            **options,
        )
        with self._paying():
            model.trained_under.remember(self._stepper, self.setting.conditions, {}, {})
        return model

    def train(self, model: PPO, steps: float, until_settled: bool = False) -> Job[bool]:
        """For as much of `steps` as leaves room to play afterwards. Returns whether it learned at all."""
        steps, updates = int(min(steps, self.budget.left - self.round - 2 * self.agents)), len(model.history)
        has_time = self.budget.clock_for(steps)
        if steps >= model.rollout_size and has_time():
            setting = self.setting
            goes_on = (lambda _: not _has_settled(model.history.records[updates:])) if until_settled else None
            job = training([model], steps, setting.train_mode, goes_on, setting.others, show=Silent)
            with self._paying(), contextlib.closing(self._counted(job, lambda: model.steps)) as counted:
                for wait in counted:
                    yield wait
                    if not has_time():
                        break
        return len(model.history) > updates

    def _counted(self, job: Job[Any], count: Callable[[], int]) -> Job[Any]:
        last = count()
        with contextlib.closing(job):
            while True:
                try:
                    wait = next(job)
                except StopIteration as end:
                    return end.value
                finally:
                    self.budget.spend((now := count()) - last)
                    last = now
                yield wait

    @contextlib.contextmanager
    def _paying(self) -> Iterator[None]:
        self._stepper.take_over()
        before, self._stepper.chosen_shaping = self._stepper.chosen_shaping, self.setting.conditions.shaping
        try:
            yield
        finally:
            self._stepper.chosen_shaping = before


def _has_settled(records: list[dict[str, float]]) -> bool:
    """Whether the critic's values and the policy's entropy have all but stopped moving."""
    if records[-1]["steps"] - records[0]["steps"] < _LEAST_TO_SETTLE:
        return False
    values = [sum(value for name, value in record.items() if name.startswith("value/")) for record in records]
    entropies = [record["entropy"] for record in records]
    lately = slice(-max(4, len(records) // 3), None)
    return bool(
        np.ptp(values[lately]) < 0.05 * np.ptp(values) and np.ptp(entropies[lately]) < 0.3 * np.ptp(entropies)
    )
