"""A behaviour's agents as a `gymnasium.vector.VectorEnv`."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from unitylab.adapters.slots import Outcome, Slots
from unitylab.adapters.translation import Observations
from unitylab.data.columns import Array
from unitylab.data.errors import UsageError, unknown_name
from unitylab.envs.environment import Environment

_MODES = {mode.value: mode for mode in (AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP)}


class VectorAdapter(VectorEnv[Any, Any, Any]):
    def __init__(self, env: Environment, behavior: str | None, autoreset_mode: AutoresetMode | str) -> None:
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        if mode not in _MODES:
            raise unknown_name("autoreset_mode", mode, _MODES)
        self.metadata = {"autoreset_mode": _MODES[mode], "render_modes": []}
        self._same_step = _MODES[mode] is AutoresetMode.SAME_STEP
        self._slots = slots = Slots(env, behavior)
        self.num_envs = slots.count
        self.single_observation_space = slots.translation.observation_space()
        self.single_action_space = slots.translation.action_space()
        self.observation_space = batch_space(self.single_observation_space, slots.count)
        self.action_space = batch_space(self.single_action_space, slots.count)
        self._restarting = np.zeros(slots.count, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        if options and not np.all(options.get("reset_mask", True)):
            raise UsageError("A scene resets all of its agents together. Leave out reset_mask.")
        self._slots.reset(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        self._restarting = np.zeros(self.num_envs, bool)
        return self._slots.observations(), self._info()

    def step(self, actions: Any) -> tuple[Observations, Array, Array, Array, dict[str, Any]]:
        outcome = self._slots.step(actions, idle=self._restarting)
        seen, info = self._slots.observations(), self._info()
        if not self._same_step:
            self._delay_restarts(outcome, seen)
        elif outcome.final:
            ended, final = outcome.terminated | outcome.truncated, np.full(self.num_envs, None, object)
            for slot, last in outcome.final.items():
                final[slot] = last
            info |= {"final_obs": final, "_final_obs": ended, "final_info": {}, "_final_info": ended.copy()}
        return seen, outcome.reward, outcome.terminated, outcome.truncated, info

    def __repr__(self) -> str:
        return f"VectorEnv({self._slots.key}, num_envs={self.num_envs})"

    def _delay_restarts(self, outcome: Outcome, seen: Observations) -> None:
        """Show an episode's last observation now, and pass off the idle step after it as the reset."""
        for column in (outcome.reward, outcome.terminated, outcome.truncated):
            column[self._restarting] = 0
        self._restarting = outcome.terminated | outcome.truncated
        for slot in self._restarting.nonzero()[0].tolist():
            if isinstance(seen, dict):
                for name, values in seen.items():
                    values[slot] = outcome.final[slot][name]
            else:
                seen[slot] = outcome.final[slot]

    def _info(self) -> dict[str, Any]:
        if not self._slots.translation.actions.discrete_size:
            return {}
        allowed = self._slots.allowed().astype(np.int8)
        return {"action_mask": allowed, "_action_mask": np.ones(self.num_envs, bool)}
