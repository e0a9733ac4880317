"""What every model can do with its policy."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from unitylab._display import in_notebook
from unitylab.data.actions import ActionTuple
from unitylab.data.episodes import Episodes
from unitylab.data.errors import UsageError, warn, whole_number
from unitylab.data.history import History
from unitylab.data.names import behavior_key
from unitylab.data.protocols import Policy
from unitylab.data.specs import BehaviorSpec, fits, require_fit
from unitylab.data.steps import DecisionSteps
from unitylab.data.summary import Summarised, Summary
from unitylab.envs.environment import Environment, stepper_of
from unitylab.envs.rollout import rollout
from unitylab.training.acting import ActorPolicy
from unitylab.training.networks.actor import Actor
from unitylab.training.settings import Hyperparameters, Network
from unitylab.training.tensors import choose_device, seeded, threads_for


class Model(Summarised):
    """A policy and the record of its training. It borrows an environment, and never opens or closes one."""

    hyperparameters: Hyperparameters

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
        self.history = History()
        # All of training draws from this. The 1 keeps it apart from a scene that has the same seed.
        self._rng = np.random.default_rng([whole_number("seed", seed, 0), 1])
        with seeded(self._rng):
            self.actor = Actor(spec, self.network).to(self.device)
        self._as_function = self.as_policy(spec, deterministic=False, seed=seed)
        self._env: Environment | None = None
        self._told_of_reopening = False

    @property
    def env(self) -> Environment | None:
        """Set it to carry on in another environment with the same spec."""
        return self._env

    @env.setter
    def env(self, env: Environment) -> None:
        specs = stepper_of(env).specs
        fitting = [key for key, spec in specs.items() if fits(spec, self.spec)]
        key = self.behavior if self.behavior in specs else behavior_key(fitting or list(specs)[:1], None)
        require_fit("The model", self.spec, key, specs[key])
        self._env, self.behavior, self._told_of_reopening = env, key, False

    def __call__(self, decisions: DecisionSteps) -> ActionTuple:
        """Sample an action for each deciding agent: `env.step(model(steps.decisions))`."""
        return self._as_function(decisions)

    def as_policy(self, spec: BehaviorSpec, *, deterministic: bool, seed: int) -> Policy:
        """A policy that follows this model's weights, with a memory and random numbers of its own."""
        require_fit("The model", self.spec, "The environment", spec)
        return ActorPolicy(self.actor, np.random.default_rng([seed, 2]), deterministic)

    def evaluate(self, episodes: int = 100, deterministic: bool = True, **rollout_options: Any) -> Episodes:
        """Play whole episodes without learning. Takes the options of `ul.rollout`."""
        env = self._current_env()
        with threads_for(self.spec):
            return rollout(env, self, episodes=episodes, deterministic=deterministic, **rollout_options)

    def configure(self, **hyperparameters: Any) -> None:
        """Change hyperparameters between cells. The weights are kept."""
        self.hyperparameters = self.hyperparameters.changed(**hyperparameters)

    def summary(self) -> Summary:
        facts = {
            "trained": f"{self.steps:,} steps, {len(self.history):,} updates",
            "spec": str(self.spec),
            "network": f"{self.network}, on {self.device}",
            "hyperparameters": str(self.hyperparameters),
        }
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
