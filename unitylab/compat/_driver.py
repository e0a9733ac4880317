"""ML-Agents' way of driving an environment (set, step, get), on top of any of ours."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from unitylab.compat import base_env
from unitylab.compat.base_env import ActionTuple, BehaviorMapping, DecisionSteps, TerminalSteps
from unitylab.compat.exception import (
    UnityActionException,
    UnityEnvironmentException,
    UnityTimeOutException,
)
from unitylab.data import actions
from unitylab.data.errors import NoAnswerError, SimulationError, UsageError, unknown_name
from unitylab.data.specs import BehaviorSpec
from unitylab.data.steps import BehaviorSteps
from unitylab.envs.checks import NotFiniteError
from unitylab.envs.environment import Environment, stepper_of


class NotDecidingError(UsageError, IndexError):
    """An action for an agent that did not ask for one."""


@contextlib.contextmanager
def upstream_errors() -> Iterator[None]:
    """Give our errors the types that scripts catch."""
    try:
        yield
    except NotFiniteError:
        raise  # a RuntimeError already
    except NoAnswerError as error:
        raise UnityTimeOutException(str(error).replace("timeout=", "timeout_wait=")) from error
    except (SimulationError, UsageError) as error:
        raise UnityEnvironmentException(str(error)) from error


def unsigned(seed: int) -> int:
    """Scripts may pass a negative seed, and ours start at 0."""
    return seed % 2**31 if isinstance(seed, numbers.Integral) else seed


class BaseEnvAdapter(base_env.BaseEnv):
    """`before_exchange` is for an environment that does not read the side channels by itself.

    `announced` lists behaviours in the order in which they appeared, since scripts take the first.
    """

    def __init__(
        self,
        env: Environment,
        before_exchange: Callable[[], None] = lambda: None,
        announced: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        self._before_exchange, self._announced = before_exchange, announced
        self._env, self._stepper = env, stepper_of(env)
        self._stepper.warns_of_unearned = False  # a script sees every reward, and adds them up itself
        self._specs = BehaviorMapping()
        self._seen = self._stepper.steps
        self._steps: dict[str, tuple[DecisionSteps, TerminalSteps]] = {}
        self._actions: dict[str, ActionTuple] = {}

    @property
    def behavior_specs(self) -> BehaviorMapping:
        self._catch_up()
        return self._specs

    def reset(self) -> None:
        self._require_open()
        with upstream_errors():
            self._before_exchange()
            self._env.reset()
        self._catch_up()

    def step(self) -> None:
        self._require_open()
        if not self._stepper.moves:
            return self.reset()
        self._catch_up()
        with upstream_errors():
            still_open = self._stepper.awaiting  # if the last call timed out or was interrupted
            _ = self._env.steps  # waits for that step, and tells the environment that we have seen it
            if not still_open:
                self._before_exchange()
                self._env.step(self._actions)
        self._catch_up()

    def close(self) -> None:
        self._require_open()
        self._env.close()

    def get_steps(self, behavior_name: str) -> tuple[DecisionSteps, TerminalSteps]:
        if behavior_name not in self.behavior_specs:
            if not self._specs:
                raise UnityActionException(
                    f"There is no behaviour {behavior_name!r} yet. Call env.reset() first."
                )
            raise UnityActionException(str(unknown_name("behaviour", behavior_name, self._specs)))
        return self._steps[behavior_name]

    def set_actions(self, behavior_name: str, action: ActionTuple) -> None:
        decisions, _ = self.get_steps(behavior_name)
        self._check(behavior_name, action, len(decisions))
        self._write(behavior_name, slice(None), action)

    def set_action_for_agent(self, behavior_name: str, agent_id: int, action: ActionTuple) -> None:
        decisions, _ = self.get_steps(behavior_name)
        self._check(behavior_name, action, 1)
        if agent_id not in decisions.agent_id_to_index:
            raise NotDecidingError(
                f"Agent {agent_id} did not ask for a decision. Give actions only to those in {decisions!r}."
            )
        row = decisions.agent_id_to_index[agent_id]
        self._write(behavior_name, slice(row, row + 1), action)

    def _catch_up(self) -> None:
        """Follow the environment. Every reader calls it, since an interrupt can cut `step` short."""
        if self._stepper.steps is self._seen:
            return
        latest = self._stepper.steps
        for key in (*self._announced(), *self._stepper.specs):
            if key in latest and key not in self._specs:
                self._specs[key] = _their_spec(self._stepper.specs[key])
        self._steps = {key: _their_steps(part) for key, part in latest.items()}
        self._actions = {
            key: self._specs[key].action_spec.empty_action(len(part.decisions))
            for key, part in latest.items()
        }
        self._seen = latest

    def _check(self, behavior: str, action: Any, rows: int) -> None:
        if not isinstance(action, actions.ActionTuple):
            raise UnityActionException(
                f"Actions must be an ActionTuple(continuous=…, discrete=…), not {type(action).__name__}."
            )
        spec = self._specs[behavior].action_spec
        for kind, width in (("continuous", spec.continuous_size), ("discrete", spec.discrete_size)):
            if (shape := getattr(action, kind).shape) != (rows, width):
                raise UnityActionException(
                    f"{behavior} needs {kind} actions of shape ({rows}, {width}), not {shape}: "
                    "one row for each agent, and one column for each action."
                )

    def _write(self, behavior: str, rows: slice, action: ActionTuple) -> None:
        self._actions[behavior].continuous[rows] = action.continuous
        self._actions[behavior].discrete[rows] = action.discrete

    def _require_open(self) -> None:
        if self._env.closed:
            raise UnityEnvironmentException(f"{self._env.name} is closed. Make a new environment to go on.")

    def __repr__(self) -> str:
        state = "closed" if self._env.closed else ", ".join(self.behavior_specs) or "not reset yet"
        return f"UnityEnvironment({self._env.name}: {state})"


def _their_spec(spec: BehaviorSpec) -> base_env.BehaviorSpec:
    sensors = [
        base_env.ObservationSpec(each.shape, each.dimension_property, each.observation_type, each.name)
        for each in spec.observation_specs
    ]
    acting = spec.action_spec
    return base_env.BehaviorSpec(
        sensors, base_env.ActionSpec(acting.continuous_size, acting.discrete_branches)
    )


def _their_steps(part: BehaviorSteps) -> tuple[DecisionSteps, TerminalSteps]:
    going, ended = part.decisions, part.terminals
    decisions = DecisionSteps(
        going.raw_obs, going.reward, going.agent_id, going.action_mask, going.group_id, going.group_reward,
        terms=going.terms,
    )  # fmt: skip
    decisions.first, decisions.slot, decisions.behavior = going.first, going.slot, going.behavior
    terminals = TerminalSteps(
        ended.raw_obs, ended.reward, ended.interrupted, ended.agent_id, ended.group_id, ended.group_reward,
        terms=ended.terms,
    )  # fmt: skip
    return decisions, terminals
