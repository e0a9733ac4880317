"""What models that learn by acting have in common."""

from __future__ import annotations

import abc
import copy
import functools
import time
from collections.abc import Iterable
from typing import Any

import torch

from unitylab._display import views
from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array
from unitylab.data.conditions import Conditions
from unitylab.data.errors import UsageError
from unitylab.data.frames import Frames
from unitylab.data.names import behavior_key
from unitylab.data.opinions import Opinions
from unitylab.data.specs import BehaviorSpec
from unitylab.data.steps import DecisionSteps
from unitylab.data.summary import Summary
from unitylab.data.transitions import Moves, Trajectories, Transitions
from unitylab.envs.environment import Environment, stepper_of
from unitylab.envs.jobs import Job, run
from unitylab.envs.stepper import Stepper
from unitylab.envs.tasks import has_background
from unitylab.training.acting import ActorPolicy
from unitylab.training.agreement import agreement
from unitylab.training.cloning import Cloner, Cloning
from unitylab.training.collector import Collector
from unitylab.training.curriculum import Curriculum, Outcome
from unitylab.training.demos import Demos
from unitylab.training.loop import rehearse, training
from unitylab.training.model import Model
from unitylab.training.networks.critic import ValueHeads
from unitylab.training.rewards.extrinsic import Extrinsic
from unitylab.training.rewards.gail import GAIL
from unitylab.training.rewards.mix import RewardMix, checked_signals, own_shapings
from unitylab.training.rewards.signal import RewardSignal
from unitylab.training.rewards.watch import RewardWatch, require_known_terms
from unitylab.training.samples import Sampler
from unitylab.training.scoreboard import Scoreboard
from unitylab.training.settings import Network
from unitylab.training.tensors import seeded


class Learner(Model, abc.ABC):
    """The loop in `training.loop` fills `collector.buffer`, and a subclass learns from it."""

    def __init__(
        self,
        env: Environment,
        behavior: str | None,
        seed: int,
        rewards: Iterable[RewardSignal] | None,
        network: Network | None,
        cloning: Cloning | Demos | None,
        curriculum: Curriculum | None,
        device: str | torch.device,
    ) -> None:
        specs = stepper_of(env).specs
        key = behavior_key(specs, behavior)
        super().__init__(specs[key], key, seed, network, device)
        self.env = env
        self._scoreboard, self._sampler = Scoreboard(), Sampler()
        self._size_up_env()
        self._rewards = RewardMix(self.spec, self.device, self._rng)
        self.cloning, self.curriculum, self.rewards = cloning, curriculum, rewards
        self._collector = Collector(ActorPolicy(self.actor, self._rng))
        self._reward_watch = RewardWatch()
        self._task: object = None  # the environment and the signals at the last update
        self._left_at: tuple[Stepper, int] | None = None  # with its count of moves after our last step

    @property
    def rewards(self) -> RewardMix:
        """The reward signals: a list to change between cells, which can also be indexed by name."""
        return self._rewards

    @rewards.setter
    def rewards(self, signals: Iterable[RewardSignal] | None) -> None:
        chosen = checked_signals(Extrinsic() if signals is None else signals)
        # Refused here, a misspelt term does not end a run in the background.
        if self.env and (stepper := stepper_of(self.env)).stop_task:
            require_known_terms(stepper, own_shapings(chosen))
        self._rewards.replace(chosen)

    @property
    def cloning(self) -> Cloning | None:
        """Demonstrations that the actor is also taught to copy. Set it to None to stop."""
        return self._cloner.cloning if self._cloner else None

    @cloning.setter
    def cloning(self, cloning: Cloning | Demos | None) -> None:
        if cloning is not None and not isinstance(cloning, Cloning):
            cloning = Cloning(cloning)
        self._cloner = cloning and Cloner(cloning, self.actor, self.network.memory, self._rng, self.steps)

    @property
    def curriculum(self) -> Curriculum | None:
        """The lessons, and how far this model has come in them."""
        return self._curriculum

    @curriculum.setter
    def curriculum(self, curriculum: Curriculum | None) -> None:
        if not isinstance(curriculum, Curriculum | None):
            raise UsageError(f"curriculum must be a ul.Curriculum(…), not {curriculum!r:.80}.")
        own = copy.deepcopy(curriculum)
        # Refused here, a bad lesson does not end a run in the background.
        if own and self.env and (stepper := stepper_of(self.env)).stop_task:
            rehearse(own, stepper, list(stepper.specs))
        self._curriculum = own

    def conditions_in(self, env: Environment) -> Conditions:
        """In its own environment: what it was trained under, and its lessons.

        What the user has set there comes first, but for a value that the lessons have already replaced.
        """
        if env is not self.env:
            return Conditions()
        stepper = stepper_of(env)
        trained_until = self._left_at[1] if self._left_at and self._left_at[0] is stepper else 0
        lessons = self.curriculum.config if self.curriculum else {}
        returning = self._trained_under.returning(stepper, lessons, to_train=False)
        holding = {
            name: value
            for name, value in lessons.items()
            if stepper.parameters.chosen_at.get(name, -1) < trained_until
        }
        return Conditions(returning.shaping, {**returning.parameters, **holding})

    def train(self, steps: int, *, train_mode: bool | None = None) -> None:
        """Learn for `steps` more agent steps. `train_mode` overrides the environment's for this call."""
        run(training([self], steps, train_mode))

    def start(self, steps: int = 1_000_000, *, train_mode: bool | None = None) -> Any:
        """Like `train`, but in the background of a notebook, with Pause, Resume and Stop.

        Other cells stay usable. Whatever next drives the environment stops it.
        """
        if not has_background():
            raise UsageError("start() trains in the background of a notebook. Here, use model.train(steps).")
        job = functools.partial(training, [self], steps, train_mode)
        return views("training.live").TrainingRun(self.history, stepper_of(self._current_env()), job)

    def summary(self) -> Summary:
        summary = super().summary()
        summary.facts["rewards"] = "; ".join(map(str, self.rewards))
        if conditions := self._trained_under.conditions:
            summary.facts["trained under"] = str(conditions)
        if self.cloning:
            summary.facts["cloning"] = ", ".join(self.cloning.summary().facts.values())
        if self.curriculum:
            summary.facts["curriculum"] = "; ".join(self.curriculum.summary().facts.values())
        return summary

    # What PPO and SAC supply.

    @abc.abstractmethod
    def _steps_until_update(self) -> int:
        """Zero or less when it is time to learn."""

    @abc.abstractmethod
    def _learning(self) -> Job[None]:
        """Do the learning that is due. If it is stopped at a yield, the next call finishes it."""

    @abc.abstractmethod
    def _signal_heads(self) -> list[ValueHeads]:
        """Every layer that has an output for each reward signal."""

    @abc.abstractmethod
    def _new_critic_optimizer(self) -> None:
        """Called when those layers have changed shape."""

    @abc.abstractmethod
    def _values_along(self, inputs: list[torch.Tensor], memory: torch.Tensor, lengths: Array) -> torch.Tensor:
        """(frames, signals): the critic's estimates for one agent's consecutive frames."""

    @torch.no_grad()
    def _opinions(self, frames: Frames, between: Transitions | None) -> Opinions:
        opinions = super()._opinions(frames, between)
        values = self._values_along(*self._as_sequence(frames)).numpy(force=True)
        opinions.values = dict(zip(self._signal_heads()[0].names, values.T, strict=True))
        if between:
            opinions.rewards = dict(zip(self.rewards.names, self.rewards.rewards_for(between).T, strict=True))
        return opinions

    # Acting.

    def _size_up_env(self) -> None:
        stepper = stepper_of(self.env)
        self._agents = len(stepper.trackers[self.behavior].agents())
        self._scoreboard.step_limit = stepper.env.step_limit_of(self.behavior)

    def _act(self, stepper: Stepper, decisions: DecisionSteps) -> ActionTuple:
        if self._left_at != (stepper, stepper.moves):
            self._collector.mind_the_gap()
            self._scoreboard.mind_the_gap()
        return self._collector.act(decisions)

    def _observe(self, stepper: Stepper, batch: Transitions | None, recording: bool) -> Outcome | None:
        """Take in a step's outcome, and return the part of it that is to be learned from."""
        self._left_at = (stepper, stepper.moves)
        if not recording:
            self._collector.buffer.cut()
            self._scoreboard.mind_the_gap()
            return None
        self._scoreboard.hear(stepper.stats)
        kept = None if batch is None else self._collector.keep(batch)
        if kept is None:
            return None
        self.steps += len(kept)
        returns = self._scoreboard.follow(kept)
        self._reward_watch.check_terms(kept)
        return Outcome(kept, returns)

    # Learning.

    def _is_due(self) -> bool:
        return self._steps_until_update() <= 0 or self._is_cloning()

    def _is_cloning(self) -> bool:
        """Whether an update was interrupted after its own learning, with cloning still to do."""
        return bool(self._cloner and self._cloner.minibatches)

    def _updating(self) -> Job[None]:
        """One update, then any cloning, then its record in the history."""
        started = time.perf_counter()
        for _ in self._learning_and_cloning():
            self._scoreboard.seconds["learning"] += time.perf_counter() - started
            yield 0.0
            started = time.perf_counter()
        self._scoreboard.seconds["learning"] += time.perf_counter() - started
        if self.curriculum:
            self._scoreboard.note({f"lesson/{name}": n for name, n in self.curriculum.lesson_numbers.items()})
        self._scoreboard.note(self._imitation_figures())
        seconds = sum(self._scoreboard.seconds.values())
        self._record(self._scoreboard.take_record(), seconds)

    def _learning_and_cloning(self) -> Job[None]:
        cloner = self._cloner
        if not self._is_cloning():
            yield from self._learning()
            if cloner:
                cloner.plan(self.steps, self.hyperparameters.learning_rate, self.hyperparameters.batch_size)
        while cloner and cloner.minibatches:
            yield 0.0
            self._scoreboard.note(cloner.step())

    def _imitation_figures(self) -> dict[str, float]:
        """How like the demonstrations the policy is: those of cloning, or else those of the first GAIL."""
        imitated = [self._cloner.demonstrations] if self._cloner else []
        imitated += [signal._demonstrations for signal in self.rewards if isinstance(signal, GAIL)]
        if not imitated:
            return {}
        first = next((one for one in imitated if one.held_out), imitated[0])
        results = agreement(self.actor, self.network.memory, first.taught, first.held_out)
        return {"expert_length": first.episode_length, **results}

    def _match_heads(self, signals: list[str]) -> None:
        if self._signal_heads()[0].names != signals:
            with seeded(self._rng):
                for heads in self._signal_heads():
                    heads.serve(signals)
            self._new_critic_optimizer()

    def _reward_means(self, rewards: Array) -> dict[str, float]:
        """Each signal's mean reward per step, after its strength and before it, and its mean size."""
        sizes = abs(rewards).mean(0)  # in which gains and losses do not cancel
        means = {f"size/{name}": size for name, size in zip(self.rewards.names, sizes, strict=True)}
        for name, signal, mean in zip(self.rewards.names, self.rewards, rewards.mean(0), strict=True):
            means[f"reward/{name}"] = mean
            if signal.strength:
                means[f"raw/{name}"] = mean / signal.strength
        return means

    def _value_means(self, values: Array) -> dict[str, float]:
        return {f"value/{name}": mean for name, mean in zip(self.rewards.names, values.mean(0), strict=True)}

    @property
    def _current_spec(self) -> BehaviorSpec:
        """With the names and labels that its environment has now."""
        return self.env.behaviors[self.behavior] if self.env else self.spec

    def _take_note_of(self, runs: Trajectories) -> None:
        painter = self.env.painter(self.behavior) if self.env else None
        self._sampler.follow(runs, self.history, self.steps, self._current_spec, painter)
        self._follow_episodes(runs.moves)
        own = next(iter(self.rewards.shapings()), None)
        terms = own.apply(runs.transitions())[1] if own else runs.moves.terms
        self._scoreboard.note({f"term/{name}": values.mean() for name, values in terms.items()})

    def _follow_episodes(self, moves: Moves) -> None:
        task = {
            "environment": self.env
            and [self.env.name, self._scoreboard.step_limit, dict(self.env.parameters)],
            "signals": self.rewards.names,
            "weights": [(signal.strength, signal.gamma) for signal in self.rewards],
        }
        if self._task not in (None, task):
            self._on_new_task()
        self._task = task
        self._scoreboard.life_table.add_from_new_policy(moves)

    def _on_new_task(self) -> None:
        """The reward, the signals or the environment have changed."""
        self._scoreboard.life_table.distrust()

    def _follow_reward(self, stepper: Stepper) -> None:
        """Called before each step, since another cell may change the reward during a background run."""
        watch, own = self._reward_watch, self.rewards.shapings()
        if watch.is_current(stepper, own):
            return
        holds_experience = bool(self._collector.buffer) or self._is_due()
        if change := watch.follow(stepper, own, self.history, holds_experience):
            self._mark("reward", change)
            self._on_new_reward()
        self._trained_under.remember(stepper, self._trained_under.parameters)

    def _on_new_reward(self) -> None:
        self._scoreboard.life_table.forget_rewards(reshaped=bool(self._reward_watch.shaping))
        if self.curriculum:
            self.curriculum._forget_evidence()
        self._on_new_task()

    # Forking and saving.

    def _shared_with_forks(self) -> list[object]:
        cloning = [self._cloner.cloning, self._cloner.demonstrations] if self._cloner else []
        return [self._reward_watch.shaping, *cloning]

    def _stateful(self) -> dict[str, Any]:
        cloning = {"cloner": self._cloner} if self._cloner else {}
        return {**super()._stateful(), "life_table": self._scoreboard.life_table, **cloning}

    def _state(self) -> dict[str, Any]:
        cloning, curriculum = self.cloning, self.curriculum
        return {
            **super()._state(),
            "signals": self.rewards.state(),
            "task": self._task,
            "trained_under": self._trained_under.state_dict(),
            "heads": self._signal_heads()[0].names,
            "cloning": cloning and {"demos": cloning.demos, "settings": dict(cloning.settings)},
            "curriculum": curriculum and curriculum.lessons,
            "place_in_curriculum": curriculum and curriculum._place(),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._match_heads(state["heads"])
        self._task = state["task"]
        self._trained_under.load_state_dict(state.get("trained_under", {}))
        if self.curriculum:
            self.curriculum._resume(state["place_in_curriculum"])
        super()._restore(state)
