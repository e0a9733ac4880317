"""Resets and steps an environment for an adapter."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from unitylab.data.actions import ActionTuple
from unitylab.data.errors import SimulationError, UsageError, warn
from unitylab.data.steps import Steps
from unitylab.envs.driver import Driver
from unitylab.envs.environment import Environment, stepper_of
from unitylab.envs.jobs import run

MOST_IDLE_STEPS = 10_000


class Session:
    def __init__(self, env: Environment) -> None:
        self.env, self._stepper = env, stepper_of(env)
        self._stepper.require_open()
        self._actions: Mapping[str, ActionTuple] = {}  # the caller's, for the next step
        self._driver = Driver(env, {}, lambda decisions: self._actions.get(decisions.behavior))
        self._left_at: int | None = None  # the environment's count of moves, while the adapter is in step

    def opening(self) -> Iterator[Steps]:
        """The steps from the start of a run, with a reset only if the environment has moved since one."""
        fresh = self._stepper.can_step and not self._stepper.steps_since_reset
        return self._from(self.env.steps if fresh else self.env.reset())

    def resetting(self, seed: int | None, options: Mapping[str, Any] | None) -> Iterator[Steps]:
        options = options or {}
        if misplaced := options.keys() & self.env.parameters.keys():
            warn(f'Ignored the options {sorted(misplaced)}. Give parameters as options={{"config": {{…}}}}.')
        return self._from(self.env.reset(options.get("config"), seed=seed))

    def stepping(self, actions: Mapping[str, ActionTuple]) -> Iterator[Steps]:
        return self._from(self._step(actions))

    def mark(self) -> None:
        """The adapter has taken in everything up to the environment's latest step."""
        self._left_at = self._stepper.moves

    def require_in_step(self) -> None:
        self._stepper.require_open()
        if self._left_at is None:
            raise UsageError("Call the adapter's reset() before its first step().")
        if self._left_at != self._stepper.moves:
            raise UsageError(
                f"The adapter has lost track of {self.env.name}: something else moved it, or a step was cut "
                "short. Call the adapter's reset()."
            )

    def _step(self, actions: Mapping[str, ActionTuple]) -> Steps:
        """Behaviours that are given no actions idle."""
        self._stepper.take_over()
        self._actions = actions
        return run(self._driver.stepping())

    def _from(self, first: Steps) -> Iterator[Steps]:
        """`first`, and then idle steps for as long as the caller goes on asking."""
        yield first
        for _ in range(MOST_IDLE_STEPS):
            yield self._step({})
        raise SimulationError(
            f"None of the adapter's agents has asked for a decision in {MOST_IDLE_STEPS:,} steps of "
            f"{self.env.name}. If they have left the scene, call reset()."
        )
