"""What every model can do with its policy."""

from __future__ import annotations

import copy
import functools
import os
from typing import Any, TypeVar

import numpy as np
import torch

from unitylab._display import in_notebook, views
from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array
from unitylab.data.conditions import Conditions
from unitylab.data.episodes import Episodes
from unitylab.data.errors import UsageError, warn, whole_number
from unitylab.data.frames import Frames
from unitylab.data.history import History, Mark, agreement_in_words
from unitylab.data.mismatch import require_fit
from unitylab.data.names import bare_name, behavior_key
from unitylab.data.opinions import Opinions
from unitylab.data.plain import as_decisions
from unitylab.data.protocols import Policy
from unitylab.data.specs import BehaviorSpec, fits
from unitylab.data.summary import Summarised, Summary
from unitylab.data.transitions import Transitions
from unitylab.envs.environment import Environment, stepper_of
from unitylab.envs.streams import PerBehavior, Purpose, random_stream
from unitylab.training.acting import ActorPolicy
from unitylab.training.archive import write_archive
from unitylab.training.conditions import TrainedUnder
from unitylab.training.evaluation import evaluate
from unitylab.training.export import export_actor
from unitylab.training.networks.actor import Actor
from unitylab.training.schedules import scheduled
from unitylab.training.settings import Hyperparameters, Network
from unitylab.training.tensorboard_log import TensorBoardLog
from unitylab.training.tensors import choose_device, seeded, to_tensor, to_tensors
from unitylab.training.threads import threads_for

M = TypeVar("M", bound="Model")


class Model(Summarised):
    """A policy and the record of its training. It borrows an environment, and never opens or closes one."""

    hyperparameters: Hyperparameters
    _actor_class = Actor
    _fixed_settings: tuple[str, ...] = ()  # those that `configure` cannot change

    def __init__(
        self,
        spec: BehaviorSpec,
        behavior: str,
        seed: int,
        network: Network | None,
        device: str | torch.device,
    ) -> None:
        if not isinstance(network, Network | None):
            raise UsageError(f"network must be a ul.Network(…), not {network!r}.")
        if not (spec.action_spec.continuous_size or spec.action_spec.discrete_size):
            raise UsageError(f"{behavior} has no actions, so there is nothing to learn.")
        network = network or Network()
        self.spec, self.behavior = spec, behavior
        self.network = network.changed(normalize=network.normalize is not False)
        self.device = choose_device(device, spec)
        self.steps = 0
        self._overshoot = 0  # steps taken beyond the last call's wish
        self.history = History()
        # All of training draws from this.
        self._rng = random_stream(whole_number("seed", seed, 0), Purpose.TRAINING, behavior)
        with seeded(self._rng):
            self.actor = self._actor_class(spec, self.network).to(self.device)
        self._as_function = self.as_policy(spec, deterministic=False, seed=seed)
        self._env: Environment | None = None
        self._told_of_reopening = False
        self._trained_under = TrainedUnder()
        self._tensorboard: TensorBoardLog | None = None

    @property
    def env(self) -> Environment | None:
        """Set it to carry on in another environment with the same spec."""
        return self._env

    @env.setter
    def env(self, env: Environment) -> None:
        specs = stepper_of(env).specs
        fitting = [key for key, spec in specs.items() if fits(spec, self.spec)]
        namesakes = [key for key in fitting if bare_name(key) == bare_name(self.behavior)]
        candidates = [self.behavior] if self.behavior in specs else namesakes or fitting or list(specs)[:1]
        key = behavior_key(candidates, None)
        require_fit("The model", self.spec, key, specs[key])
        if self._env is not None and self._env is not env and not self._env.closed:
            stepper_of(self._env).take_over("a model was moved to another environment")
        self._env, self.behavior, self._told_of_reopening = env, key, False
        self._trained_under.on_new_environment()

    def __call__(self, decisions: Any) -> ActionTuple:
        """Sample an action for each row of an array, or each agent: `env.step(model(steps.decisions))`."""
        return self._as_function(as_decisions(self.spec, decisions, has_memory=bool(self.network.memory)))

    def as_policy(self, spec: BehaviorSpec, *, deterministic: bool, seed: int) -> Policy:
        """A policy that follows this model's weights, with a memory and random numbers of its own."""
        require_fit("The model", self.spec, "The environment", spec)
        return PerBehavior(functools.partial(ActorPolicy, self.actor, deterministic=deterministic), seed)

    def conditions_in(self, env: Environment) -> Conditions:
        """The reward and the parameters that this model brings when it plays in `env`."""
        return Conditions()

    def evaluate(self, episodes: int = 100, deterministic: bool = True, **rollout_options: Any) -> Episodes:
        """Play whole episodes without learning. Takes the options of `ul.rollout`.

        If the likeliest actions get stuck in loops, the result also shows what sampled ones earn.
        """
        env = self._current_env()
        with threads_for(self.spec):
            return evaluate(env, self, episodes, deterministic, rollout_options)

    def watch(self, seconds: float | None = 30, deterministic: bool = True) -> Any:
        """Reset, and show the policy at play in real time, without learning. None watches until stopped."""
        env = self._current_env()
        stepper_of(env).require_open()
        policy = self.as_policy(self.spec, deterministic=deterministic, seed=0)
        return views("play.watch").Watch(env, self.behavior, policy, seconds, self.conditions_in(env))

    def configure(self, **hyperparameters: Any) -> None:
        """Change hyperparameters between cells. The weights are kept."""
        before = self.hyperparameters
        if "learning_rate" in hyperparameters and str(before.learning_rate_schedule) == "adaptive":
            hyperparameters.setdefault("learning_rate_schedule", "constant")
        after = before.changed(**hyperparameters)
        for name in self._fixed_settings:
            if getattr(after, name) != getattr(before, name):
                raise UsageError(f"{name} counts only when a model is made. Make a new model to change it.")
        self.hyperparameters = after
        self._mark("configure", ", ".join(f"{name}={value}" for name, value in hyperparameters.items()))

    def fork(self: M) -> M:
        """A twin on the same environment, which from here on learns by itself."""
        twin = copy.deepcopy(self, {id(part): part for part in self._shared_with_forks()})
        twin._tensorboard = None  # two models in one log would be drawn as one curve
        return twin

    def log_to_tensorboard(self, folder: str | os.PathLike[str] | None) -> None:
        """Write the history so far to `folder`, and then each update as it comes. None stops that."""
        if folder is None:
            self._tensorboard = None
            return
        if not isinstance(folder, str | os.PathLike):
            raise UsageError(f"Give the path of a folder, or None to stop logging; not {folder!r:.80}.")
        settings = "\n".join(f"{name}: {fact}" for name, fact in self.summary().facts.items())
        self._tensorboard = TensorBoardLog(folder, 0, settings)
        for record in self.history:
            self._tensorboard.write(self, int(record["steps"]), record)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all that `ul.load` needs to go on learning, as one file with no code in it."""
        write_archive(path, self._state())

    def export_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the policy as a model for Unity, after checking that it acts as this one does."""
        export_actor(self.actor, path)

    def summary(self) -> Summary:
        facts = {
            "trained": f"{self.steps:,} steps, {len(self.history):,} updates",
            "spec": str(self.spec),
            "network": f"{self.network}, on {self.device}",
            "hyperparameters": str(self.hyperparameters),
        }
        facts |= agreement_in_words(self.history)
        return Summary(f"{type(self).__name__} for {self.behavior}", facts, self.history)

    def _current_env(self) -> Environment:
        """The environment to drive now, given that its opening cell may have been run again."""
        if self._env is None:
            raise UsageError("This model has no environment. Give it one: model.env = ul.open(…).")
        stepper = stepper_of(self._env)
        successor = stepper.successor()
        if successor is not None and stepper.hands_over:
            self.env = successor
        elif successor is not None and in_notebook() and not self._told_of_reopening:
            self._told_of_reopening = True
            warn(
                f"{self._env.name} has been opened again, but this model still uses the earlier copy. "
                "To move it to the new one, run: model.env = env"
            )
        return self._env

    def _as_sequence(self, frames: Frames) -> tuple[list[torch.Tensor], torch.Tensor, Array]:
        """A body's arguments for one agent's consecutive frames."""
        blank = torch.zeros(len(frames), self.actor.body.memory_size, device=self.device)
        return self.actor.senses(to_tensors(frames.sensors, self.device)), blank, np.array([len(frames)])

    @torch.no_grad()
    def _opinions(self, frames: Frames, between: Transitions | None) -> Opinions:
        features, _ = self.actor.body(*self._as_sequence(frames))
        mean, log_std, branches = self.actor.distribution(features, to_tensor(frames.mask, self.device))
        if mean is None or log_std is None:
            mean = log_std = features[:, :0]
        likeliest, low, high = (
            self.actor.squash(mean + side * log_std.exp()).numpy(force=True) for side in (0, -1, 1)
        )
        return Opinions(likeliest, low, high, [branch.exp().numpy(force=True) for branch in branches])

    @property
    def _progress(self) -> float:
        return self.steps / self.hyperparameters.max_steps

    def _learning_rate(self) -> float:
        settings = self.hyperparameters
        return scheduled(settings.learning_rate_schedule, settings.learning_rate, 1e-10, self._progress)

    def _warn_if_schedule_ends(self, by_steps: int) -> None:
        settings = self.hyperparameters
        if settings.learning_rate_schedule == "linear" and by_steps > settings.max_steps:
            warn(
                f"The linear learning-rate schedule is spent at {settings.max_steps:,} steps, and nothing is "
                "learned after that. Use model.configure(max_steps=…) or learning_rate_schedule='constant'."
            )

    def _mark(self, kind: str, text: str = "") -> None:
        self.history.marks.append(Mark(self.steps, kind, text))

    def _record(self, figures: dict[str, float], seconds: float) -> None:
        before = self.history[-1] if self.history else {"steps": 0, "seconds": 0.0}
        speed = (self.steps - before["steps"]) / seconds
        totals = {"steps": self.steps, "seconds": before["seconds"] + seconds, "steps_per_second": speed}
        self.history.records.append({**totals, **figures})
        if self._tensorboard:
            self._tensorboard.write(self, self.steps, self.history[-1])

    def _shared_with_forks(self) -> list[object]:
        """What is large and never changed."""
        return []

    def _stateful(self) -> dict[str, Any]:
        """The parts that have a `state_dict`, by their names in a save."""
        return {"actor": self.actor}

    def _state(self) -> dict[str, Any]:
        return {
            # A subclass of the user's comes back as the class of ours that it extends.
            "kind": next(
                kind.__name__ for kind in type(self).__mro__ if kind.__module__.startswith("unitylab.")
            ),
            "behavior": self.behavior,
            "spec": self.spec,
            "network": self.network,
            "hyperparameters": dict(self.hyperparameters),
            "steps": self.steps,
            "overshoot": self._overshoot,
            "history": {"records": self.history.records, "marks": self.history.marks},
            "random": self._rng.bit_generator.state,
            "parts": {name: part.state_dict() for name, part in self._stateful().items()},
        }

    def _restore(self, state: dict[str, Any]) -> None:
        """Fill a model that was made with the saved spec and settings."""
        for name, part in self._stateful().items():
            part.load_state_dict(state["parts"][name])
        self._env, self.behavior = None, state["behavior"]
        self.steps, self._overshoot = state["steps"], state["overshoot"]
        self.history.records, self.history.marks = state["history"]["records"], state["history"]["marks"]
        self._rng.bit_generator.state = state["random"]
