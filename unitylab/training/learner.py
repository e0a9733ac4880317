"""What models that learn by acting have in common."""

from __future__ import annotations

import abc
import time
from collections.abc import Iterable

import torch

from unitylab.data.columns import Array
from unitylab.data.history import Mark
from unitylab.data.names import behavior_key
from unitylab.data.summary import Summary
from unitylab.data.transitions import Trajectories
from unitylab.envs.environment import Environment, stepper_of
from unitylab.envs.jobs import Job, run
from unitylab.training.acting import ActorPolicy
from unitylab.training.collector import Collector
from unitylab.training.loop import training
from unitylab.training.model import Model
from unitylab.training.rewards.mix import RewardMix
from unitylab.training.rewards.signal import RewardSignal
from unitylab.training.scoreboard import Scoreboard
from unitylab.training.settings import Network


class Learner(Model, abc.ABC):
    """The loop in `training.loop` fills `collector.tape`, and a subclass learns from it."""

    def __init__(
        self,
        env: Environment,
        behavior: str | None,
        seed: int,
        rewards: Iterable[RewardSignal] | None,
        network: Network | None,
        device: str | torch.device,
    ) -> None:
        specs = stepper_of(env).specs
        key = behavior_key(specs, behavior)
        super().__init__(specs[key], key, seed, network, device)
        self.env = env
        self._rewards = RewardMix(self.spec, self.device, self._rng)
        self.rewards = rewards
        self._scoreboard = Scoreboard()
        self._collector = Collector(ActorPolicy(self.actor, self._rng))
        self._overshoot = 0  # steps taken beyond the last call's wish
        self._left_at: tuple[object, int] | None = (
            None  # the environment and its move count, after our last step
        )

    @property
    def rewards(self) -> RewardMix:
        """The reward signals: a list to change between cells, which can also be indexed by name."""
        return self._rewards

    @rewards.setter
    def rewards(self, signals: Iterable[RewardSignal] | None) -> None:
        self._rewards.replace(signals)

    def train(self, steps: int, *, train_mode: bool | None = None) -> None:
        """Learn for `steps` more agent steps. `train_mode` overrides the environment's for this call."""
        run(training([self], steps, train_mode))

    def summary(self) -> Summary:
        summary = super().summary()
        summary.facts["rewards"] = "; ".join(map(str, self.rewards))
        return summary

    @abc.abstractmethod
    def _steps_until_update(self) -> int:
        """Zero or less when it is time to learn."""

    @abc.abstractmethod
    def _learning(self) -> Job[None]:
        """Do the learning that is due. If it is stopped at a yield, the next call finishes it."""

    def _timed_learning(self) -> Job[None]:
        started = time.perf_counter()
        for _ in self._learning():
            self._scoreboard.seconds["learning"] += time.perf_counter() - started
            yield 0.0
            started = time.perf_counter()

    def _agent_count(self) -> int:
        return len(stepper_of(self.env).ledgers[self.behavior].agents())

    def _note_rewards(self, runs: Trajectories, rewards: Array) -> None:
        """Put each signal's and each term's mean reward per step into the next record."""
        means = dict(zip(self.rewards.names, rewards.mean(axis=0), strict=True))
        self._scoreboard.note({f"reward/{name}": mean for name, mean in means.items()})
        self._scoreboard.note({f"term/{name}": values.mean() for name, values in runs.moves.terms.items()})

    def _mark(self, kind: str, text: str = "") -> None:
        self.history.marks.append(Mark(self.steps, kind, text))

    def _write_record(self) -> dict[str, float]:
        before = self.history[-1] if self.history else {"steps": 0, "seconds": 0.0}
        seconds = sum(self._scoreboard.seconds.values())
        record = {
            "steps": self.steps,
            "seconds": before["seconds"] + seconds,
            **self._scoreboard.take_record(),
        }
        record["steps_per_second"] = (self.steps - before["steps"]) / seconds
        self.history.records.append(record)
        return record
