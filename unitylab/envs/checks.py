"""Checks on what goes into a simulator and what comes out of it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array
from unitylab.data.errors import ActionError, SimulationError
from unitylab.data.shaping import sensed_terms
from unitylab.data.specs import ActionSpec, BehaviorSpec, ObservationSpec, reward_sensors
from unitylab.data.steps import DecisionSteps, TerminalSteps
from unitylab.data.text import counted
from unitylab.data.value_names import values_at_fault


class NotFiniteError(SimulationError, RuntimeError):
    """An observation or a reward holds NaN or infinity."""


def idle_actions(spec: ActionSpec, decisions: DecisionSteps) -> ActionTuple:
    """Zeros, or the first allowed option."""
    actions = spec.empty_action(len(decisions))
    for branch, forbidden in enumerate(decisions.action_mask or ()):
        actions.discrete[:, branch] = forbidden.argmin(axis=1)
    return actions


def checked_actions(behavior: str, spec: ActionSpec, decisions: DecisionSteps, given: Any) -> ActionTuple:
    """`given` as an ActionTuple that every deciding agent may take."""
    if given is None:
        return idle_actions(spec, decisions)
    if not isinstance(given, ActionTuple):
        if spec.continuous_size and spec.discrete_size:
            raise ActionError(
                f"{behavior} has {spec}, so one array is ambiguous. "
                "Pass ul.ActionTuple(continuous=…, discrete=…)."
            )
        given = ActionTuple(discrete=given) if spec.discrete_size else ActionTuple(continuous=given)
    rows = len(decisions)
    actions = ActionTuple(
        _shaped(behavior, "continuous", given.continuous, rows, spec.continuous_size),
        _shaped(behavior, "discrete", given.discrete, rows, spec.discrete_size),
    )

    def refusal(row: int, half: Array, reason: str) -> ActionError:
        return ActionError(
            f"Agent {decisions.agent_id[row]} of {behavior} was given the action {half[row]}, but {reason}."
        )

    size = actions.continuous.size
    if size and np.count_nonzero(np.abs(actions.continuous) <= 1) < size:  # NaN fails this too
        values = actions.continuous
        has_nan = np.isnan(values).any()
        wrong = np.isnan(values) if has_nan else np.abs(values) > 1
        row = int(wrong.any(axis=1).argmax())
        where = values_at_fault(values[row], wrong[row], spec)
        if has_nan:
            raise refusal(row, values, f"it holds NaN: {where}. Check the policy's arithmetic")
        remedy = "continuous actions run from -1 to 1. Use np.clip(actions, -1, 1)"
        raise refusal(row, values, f"that is out of range: {where}, and {remedy}")
    for branch, size in enumerate(spec.discrete_branches):
        chosen = actions.discrete[:, branch]
        outside = chosen.astype(np.uint32) >= size  # which makes a negative one huge
        if np.count_nonzero(outside):
            reason = f"that is out of range: branch {branch} has the options 0 to {size - 1}"
            raise refusal(int(outside.argmax()), actions.discrete, reason)
        if decisions.action_mask is not None:
            masked = decisions.action_mask[branch][np.arange(rows), chosen]
            if np.count_nonzero(masked):
                row = int(masked.argmax())
                label = f" ({spec.option_labels[branch][chosen[row]]!r})" if spec.option_labels else ""
                reason = f"that option of branch {branch} is masked{label}"
                raise refusal(row, actions.discrete, f"{reason}. Choose where decisions.action_mask is False")
    return actions


def legal_actions(
    spec: ActionSpec, decisions: DecisionSteps, actions: ActionTuple, note: Callable[[str], None]
) -> ActionTuple:
    """The nearest actions that the agents may take. Unity's agents cope with any; scenes need these."""
    continuous, discrete = actions.continuous, actions.discrete
    if continuous.size and not np.abs(continuous).max() <= 1:  # NaN fails this too
        note("Clipped continuous actions to between -1 and 1. NaN counts as 0.")
        continuous = np.nan_to_num(continuous).clip(-1, 1)
    illegal = (discrete < 0) | (discrete >= spec.discrete_branches)
    for branch, forbidden in enumerate(decisions.action_mask or ()):
        illegal[:, branch] |= forbidden[np.arange(len(discrete)), discrete[:, branch] % forbidden.shape[1]]
    if illegal.any():
        note("Replaced options that are masked or out of range by the first allowed one.")
        discrete = np.where(illegal, idle_actions(spec, decisions).discrete, discrete)
    return ActionTuple(continuous, discrete)


def _shaped(behavior: str, kind: str, half: Array, rows: int, width: int) -> Array:
    # A flat array is unambiguous when there is only one row or one column.
    flat = half.ndim == 1 and half.size == rows * width and 1 in (rows, width)
    if half.shape == (rows, width) or flat or half.size == rows * width == 0:
        return half.reshape(rows, width)
    raise ActionError(
        f"{behavior} needs {kind} actions of shape ({rows}, {width}), not {half.shape}: one row for each of "
        f"the {counted(rows, 'agent')} deciding now. Take that number from len(steps.decisions)."
    )


def check_report(behavior: str, spec: BehaviorSpec, rows: DecisionSteps | TerminalSteps, step: int) -> None:
    """Refuse a batch of agents that does not match the spec, or holds NaN or infinity."""
    count = len(rows)

    def check(
        what: str, values: Array, shape: tuple[int, ...], sensor: ObservationSpec | None = None
    ) -> None:
        if values.shape != (count, *shape):
            problem = f"{what} has shape {values.shape} where {(count, *shape)} is needed"
            raise _bad_report(behavior, step, problem)
        if values.dtype.kind == "f" and not _is_finite(values):
            wrong = ~np.isfinite(values)
            row = np.argwhere(wrong)[0, 0]
            problem = f"{what} of agent {rows.agent_id[row]} holds NaN or infinity"
            if sensor is not None:
                problem += f": {values_at_fault(values[row], wrong[row], sensor)}"
            raise _bad_report(behavior, step, problem, NotFiniteError)

    if len(rows.raw_obs) != len(spec.observation_specs):
        problem = (
            f"{counted(len(rows.raw_obs), 'sensor')} arrived where the spec has {len(spec.observation_specs)}"
        )
        raise _bad_report(behavior, step, problem)
    for index, (sensor, values) in enumerate(zip(spec.observation_specs, rows.raw_obs, strict=True)):
        check(f"sensor {sensor.name or index!r}", values, sensor.shape, sensor)
    rewards = (rows.reward, rows.group_reward, *rows.terms.values())
    # One test of them all is quick. Which of them failed matters only when one has.
    if any(values.shape != (count,) for values in rewards) or not _is_finite(np.concatenate(rewards)):
        for name, values in rows.terms.items():
            check(f"the reward (term {name!r})", values, ())
        check("the reward", rows.reward, ())
        check("the group reward", rows.group_reward, ())
    if isinstance(rows, TerminalSteps):
        check("interrupted", rows.interrupted, ())
    elif rows.action_mask is not None:
        sizes = spec.action_spec.discrete_branches
        if len(rows.action_mask) != len(sizes):
            raise _bad_report(behavior, step, f"the mask needs one array for each of the branches {sizes}")
        for branch, (size, forbidden) in enumerate(zip(sizes, rows.action_mask, strict=True)):
            check(f"the mask of branch {branch}", forbidden, (size,))
            stuck = forbidden.all(axis=1)
            if np.count_nonzero(stuck):
                problem = f"the mask of agent {rows.agent_id[stuck][0]} forbids all of branch {branch}"
                raise _bad_report(behavior, step, problem)


def complete_terms(spec: BehaviorSpec, rows: DecisionSteps | TerminalSteps) -> None:
    """Put whatever part of the reward the terms do not explain into the term "other"."""
    if list(rows.terms) == ["other"] and (sensors := reward_sensors(spec)):
        rows.terms = sensed_terms(sensors, rows.raw_obs, rows.reward)
        return
    leftover = rows.reward - functools.reduce(np.add, rows.terms.values()) if rows.terms else rows.reward
    if np.count_nonzero(leftover):
        # Unity adds in float32 at every tick, and a term's gains and losses may cancel in between.
        rounding = 1e-7 + 1e-5 * sum(map(np.abs, rows.terms.values()))
        if (np.abs(leftover) > rounding).any():
            rows.terms["other"] = rows.terms.get("other", 0) + leftover


def _is_finite(values: Array) -> bool:
    return np.count_nonzero(np.isfinite(values)) == values.size  # for few values, quicker than `all`


def _bad_report(
    behavior: str, step: int, problem: str, kind: type[SimulationError] = SimulationError
) -> SimulationError:
    return kind(
        f"{behavior}, step {step}: {problem}. Mend that in the scene or game; env.reset() starts afresh."
    )
