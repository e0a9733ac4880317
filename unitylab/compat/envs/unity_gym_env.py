"""One agent behind the old Gym API, whose step returns (observation, reward, done, info)."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from unitylab.compat.base_env import ActionTuple, BaseEnv, DecisionSteps, TerminalSteps
from unitylab.data.columns import Array
from unitylab.data.errors import UnityLabError, warn
from unitylab.data.extras import import_extra

__all__ = ["ActionFlattener", "GymStepResult", "UnityGymException", "UnityToGymWrapper"]

GymStepResult = tuple[Array | list[Array], float, bool, dict[str, Any]]


class UnityGymException(UnityLabError):
    """The environment does not fit the Gym API, or was used against it."""


class ActionFlattener:
    """Numbers every combination of the branches' options, as `flatten_branched` does."""

    def __init__(self, branched_action_space: Sequence[int]) -> None:
        combinations = itertools.product(*map(range, branched_action_space))
        self.action_lookup = dict(enumerate(map(list, combinations)))
        self.action_space = import_extra("gymnasium.spaces", "ActionFlattener").Discrete(
            len(self.action_lookup)
        )

    def lookup_action(self, action: int) -> list[int]:
        return self.action_lookup[action]


class UnityToGymWrapper:
    """The observation is the first image or, without one, all vector sensors joined.

    `allow_multiple_obs` makes it a list: every image, then the vector. `uint8_visual` gives images as bytes.
    `flatten_branched` turns several branches into one choice, in which the last branch changes fastest.
    """

    reward_range = (-float("inf"), float("inf"))
    spec = render_mode = None  # Gym's wrappers read them

    def __init__(
        self,
        unity_env: BaseEnv,
        uint8_visual: bool = False,
        flatten_branched: bool = False,
        allow_multiple_obs: bool = False,
        action_space_seed: int | None = None,
    ) -> None:
        self._spaces = import_extra("gymnasium.spaces", "UnityToGymWrapper")
        self._env, self.uint8_visual, self._as_list = unity_env, uint8_visual, allow_multiple_obs
        self.metadata = {"render.modes": ["rgb_array"]}
        self.visual_obs: Array | None = None
        if not unity_env.behavior_specs:
            unity_env.step()
        if len(unity_env.behavior_specs) != 1:
            raise UnityGymException(
                f"Gym takes one behaviour, not {list(unity_env.behavior_specs)}. "
                "Use unitylab.adapters.to_pettingzoo."
            )
        ((self.name, self.group_spec),) = unity_env.behavior_specs.items()
        shapes = [sensor.shape for sensor in self.group_spec.observation_specs]
        self._images = [index for index, shape in enumerate(shapes) if len(shape) == 3]
        self._vectors = [index for index, shape in enumerate(shapes) if len(shape) == 1]
        self._flatten = flatten_branched and self.group_spec.action_spec.discrete_size > 1
        self.action_size = (
            self.group_spec.action_spec.discrete_size or self.group_spec.action_spec.continuous_size
        )
        self.observation_space = self._observation_space(shapes)
        self.action_space = self._action_space()
        if action_space_seed is not None:
            self.action_space.seed(action_space_seed)
        self.reset()

    def reset(self) -> Array | list[Array]:
        self._env.reset()
        self.game_over = False
        return self._observe(self._latest())

    def step(self, action: Any) -> GymStepResult:
        if self.game_over:
            raise UnityGymException("The episode is over. Call reset() before the next step().")
        self._env.set_actions(self.name, self._action_tuple(action))
        self._env.step()
        latest = self._latest()
        self.game_over = isinstance(latest, TerminalSteps)
        return self._observe(latest), latest.reward[0], self.game_over, {"step": latest}

    def render(self, mode: str = "rgb_array") -> Array | None:
        """The agent's latest image, if it has a camera."""
        return self.visual_obs

    def seed(self, seed: Any = None) -> None:
        warn("Unity takes its seed only on connecting. Pass seed= when you make the environment.")

    def close(self) -> None:
        self._env.close()

    @property
    def unwrapped(self) -> UnityToGymWrapper:
        return self

    def __enter__(self) -> UnityToGymWrapper:
        return self

    def __exit__(self, *args: object) -> None:
        self.close()

    def _latest(self) -> DecisionSteps | TerminalSteps:
        decisions, terminals = self._env.get_steps(self.name)
        agents = max(len(decisions), len(terminals))
        if agents != 1:
            raise UnityGymException(
                f"Gym takes one agent, and {self.name} has {agents}. Use unitylab.adapters.to_vector_env, "
                "or for a built-in scene make(agents=1)."
            )
        return terminals if len(terminals) else decisions

    def _observe(self, rows: DecisionSteps | TerminalSteps) -> Array | list[Array]:
        parts = [rows.obs[index][0] for index in self._images]
        if self.uint8_visual:
            parts = [(255.0 * image).astype(np.uint8) for image in parts]
        self.visual_obs = parts[0] if parts else None
        if self._vectors:
            parts.append(np.concatenate([rows.obs[index][0] for index in self._vectors]))
        return parts if self._as_list else parts[0]

    def _observation_space(self, shapes: list[tuple[int, ...]]) -> Any:
        brightest, dtype = (255, np.uint8) if self.uint8_visual else (1, np.float32)
        parts = [self._spaces.Box(0, brightest, shapes[index], dtype) for index in self._images]
        if self._vectors:
            size = sum(shapes[index][0] for index in self._vectors)
            parts.append(self._spaces.Box(-np.inf, np.inf, (size,), np.float32))
        if not parts:
            raise UnityGymException(f"{self.name} has no image and no vector sensor. Give its agent one.")
        if len(parts) > 1 and not self._as_list:
            warn(f"The observation is only {self.name}'s first image. allow_multiple_obs=True adds the rest.")
        if len(self._images) + len(self._vectors) < len(shapes):
            warn(f"Sensors of {self.name} that are neither images nor vectors are left out.")
        return self._spaces.Tuple(parts) if self._as_list else parts[0]

    def _action_space(self) -> Any:
        spec = self.group_spec.action_spec
        if spec.is_continuous():
            return self._spaces.Box(-1.0, 1.0, (spec.continuous_size,), np.float32)
        if not spec.is_discrete():
            raise UnityGymException(
                f"Gym takes continuous or discrete actions, and {self.name} has ({spec}). "
                "Drive the environment without this wrapper."
            )
        if self._flatten or spec.discrete_size == 1:
            return self._spaces.Discrete(int(np.prod(spec.discrete_branches)))
        return self._spaces.MultiDiscrete(spec.discrete_branches)

    def _action_tuple(self, action: Any) -> ActionTuple:
        spec = self.group_spec.action_spec
        if self._flatten:
            if not 0 <= action < self.action_space.n:
                raise UnityGymException(
                    f"The action must be from 0 to {self.action_space.n - 1}, not {action}."
                )
            action = np.unravel_index(int(action), spec.discrete_branches)
        row = np.reshape(action, (1, -1))
        return ActionTuple(continuous=row) if spec.is_continuous() else ActionTuple(discrete=row)
