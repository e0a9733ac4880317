"""A behaviour's agents as a Stable-Baselines3 `VecEnv`."""

from __future__ import annotations

from typing import Any

from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from unitylab.adapters.slots import Slots
from unitylab.adapters.translation import Observations
from unitylab.data.columns import Array
from unitylab.data.errors import UsageError
from unitylab.envs.environment import Environment


class SB3Adapter(VecEnv):
    """The slots share one scene, so an attribute is the same for all of them."""

    def __init__(self, env: Environment, behavior: str | None) -> None:
        self._slots = slots = Slots(env, behavior)
        translation = slots.translation
        if translation.actions.continuous_size and translation.actions.discrete_size:
            raise UsageError(
                f"{slots.key} has {translation.actions}, and Stable-Baselines3 takes only one kind of "
                "action. ul.PPO and ul.SAC take both."
            )
        self.render_mode = None
        self._actions: Array | None = None
        super().__init__(slots.count, translation.observation_space(), translation.action_space())

    def reset(self) -> Observations:
        self._slots.reset(self._seeds[0], self._options[0])
        self._reset_seeds()
        self._reset_options()
        return self._slots.observations()

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        outcome = self._slots.step(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]  # its wrappers write into these
        for slot, last in outcome.final.items():
            infos[slot] = {"terminal_observation": last, "TimeLimit.truncated": bool(outcome.truncated[slot])}
        return self._slots.observations(), outcome.reward, outcome.terminated | outcome.truncated, infos

    def close(self) -> None:
        """The environment stays open."""

    def action_masks(self) -> Array:
        """(slots, options of all branches), true where allowed. MaskablePPO asks for it by this name."""
        return self._slots.allowed()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise UsageError(
            f"Cannot set {attr_name!r}: a slot is no environment of its own. Set parameters with "
            'set_options({"config": {…}}).'
        )

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kw: Any) -> list[Any]:
        if method_name != "action_masks":
            raise UsageError(
                f"Cannot call {method_name!r}: a slot is no environment of its own. Call it on the "
                "environment that you passed to to_sb3."
            )
        return list(self.action_masks()[list(self._get_indices(indices))])

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def __repr__(self) -> str:
        return f"VecEnv({self._slots.key}, num_envs={self.num_envs})"
