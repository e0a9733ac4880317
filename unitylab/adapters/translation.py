"""One behaviour's observations, actions and masks, in Gymnasium's terms."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array, as_float
from unitylab.data.errors import ActionError, warn
from unitylab.data.sensor_keys import sensor_keys
from unitylab.data.specs import BehaviorSpec
from unitylab.data.steps import DecisionSteps, TerminalSteps

Observations = Any  # an array with a row per agent, or a dict of them by sensor


class Translation:
    """A spec does not say which images come as bytes, so `example` has to show that."""

    def __init__(self, spec: BehaviorSpec, example: DecisionSteps) -> None:
        self.actions = spec.action_spec
        self._sensors: dict[str, tuple[int, bool]] = {}  # position, and whether it is bytes
        self._shapes: dict[str, tuple[int, ...]] = {}
        for name, index in sensor_keys(spec).items():
            shape, as_bytes = spec.observation_specs[index].shape, example.raw_obs[index].dtype == np.uint8
            self._sensors[name] = index, as_bytes
            self._shapes[name] = (*shape[1:], shape[0]) if as_bytes else shape
        self._warned_of_masks = False

    def observation_space(self) -> spaces.Space[Any]:
        boxes: dict[str, spaces.Space[Any]] = {
            name: spaces.Box(0, 255, self._shapes[name], np.uint8)
            if as_bytes
            else spaces.Box(-np.inf, np.inf, self._shapes[name], np.float32)
            for name, (_, as_bytes) in self._sensors.items()
        }
        return next(iter(boxes.values())) if len(boxes) == 1 else spaces.Dict(boxes)

    def action_space(self) -> spaces.Space[Any]:
        branches = self.actions.discrete_branches
        continuous = spaces.Box(-1, 1, (self.actions.continuous_size,), np.float32)
        if not branches:
            return continuous
        discrete: spaces.Space[Any] = (
            spaces.Discrete(branches[0]) if len(branches) == 1 else spaces.MultiDiscrete(list(branches))
        )
        if self.actions.is_discrete():
            return discrete
        return spaces.Dict({"continuous": continuous, "discrete": discrete})

    def observations(self, agents: DecisionSteps | TerminalSteps, rows: Array) -> Observations:
        """Copies of the chosen rows. Images of bytes have their channels last."""
        found = {}
        for name, (index, as_bytes) in self._sensors.items():
            values = agents.raw_obs[index][rows]
            if as_bytes and values.dtype != np.uint8:
                values = (values.clip(0, 1) * 255).round().astype(np.uint8)
            found[name] = values.transpose(0, 2, 3, 1).copy() if as_bytes else as_float(values)
        return next(iter(found.values())) if len(found) == 1 else found

    def mask(self, agents: DecisionSteps | TerminalSteps, row: int) -> Any:
        """One agent's, as its action space's `sample(mask=…)` takes it: 1 where allowed."""
        if isinstance(agents, DecisionSteps):
            branches = tuple((~branch[row]).astype(np.int8) for branch in agents.action_mask or ())
        else:
            branches = tuple(np.ones(size, np.int8) for size in self.actions.discrete_branches)
        mask = branches[0] if len(branches) == 1 else branches
        return {"continuous": None, "discrete": mask} if self.actions.continuous_size else mask

    def parse(self, given: Any, agents: int) -> ActionTuple:
        """The actions of `agents` agents as a new ActionTuple, with continuous ones clipped."""
        spec = self.actions
        if not (spec.continuous_size and spec.discrete_size):
            given = {"discrete" if spec.discrete_size else "continuous": given}
        elif not (isinstance(given, Mapping) and given.keys() == {"continuous", "discrete"}):
            raise ActionError(f'Give actions as a dict of "continuous" and "discrete", not {given!r:.80}.')
        actions = ActionTuple(**given)
        continuous = _shaped(actions.continuous, agents, spec.continuous_size)
        discrete = _shaped(actions.discrete, agents, spec.discrete_size)
        return ActionTuple(continuous.clip(-1, 1), discrete.copy())

    def obey_masks(self, actions: ActionTuple, decisions: DecisionSteps) -> None:
        """Most algorithms know nothing of masks, so a forbidden option becomes the first allowed one."""
        for branch, forbidden in enumerate(decisions.action_mask or ()):
            chosen = actions.discrete[:, branch]
            masked = (forbidden & (chosen[:, None] == np.arange(forbidden.shape[1]))).any(axis=1)
            if masked.any():
                chosen[masked] = forbidden[masked].argmin(axis=1)
                if not self._warned_of_masks:
                    self._warned_of_masks = True
                    warn(
                        "A masked option was chosen. Each such choice is replaced by the first allowed "
                        "option. To avoid that, let the policy read the action mask."
                    )


def _shaped(values: Array, agents: int, width: int) -> Array:
    if values.size != agents * width or (width and values.ndim > 1 and len(values) != agents):
        raise ActionError(
            f"Actions of shape {values.shape} do not fit the action space: give {width} value(s) for each "
            f"of {agents} agent(s)."
        )
    return values.reshape(agents, width)


def row_of(observations: Observations, row: int) -> Any:
    if isinstance(observations, dict):
        return {name: values[row] for name, values in observations.items()}
    return observations[row]
