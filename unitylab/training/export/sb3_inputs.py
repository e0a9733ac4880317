"""What happens to an observation between Unity and a Stable-Baselines3 policy's first layer."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common import vec_env
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from torch import Tensor, nn

from unitylab.data.errors import SpecMismatchError, UsageError, warn
from unitylab.data.mismatch import describe_mismatch
from unitylab.data.sensor_keys import sensor_keys
from unitylab.data.specs import ActionSpec, BehaviorSpec, ObservationSpec, fits

_UNDERSTOOD = (
    *(vec_env.VecNormalize, vec_env.VecTransposeImage),
    *(vec_env.VecMonitor, vec_env.VecCheckNan, vec_env.VecVideoRecorder),
)


class Inputs(nn.Module):
    """From a tensor for each of Unity's sensors to what the features extractor takes."""

    def __init__(self, policy: Any, spec: BehaviorSpec, normalizer: Any, actions: ActionSpec) -> None:
        super().__init__()
        space, keys = policy.observation_space, sensor_keys(spec)
        self._is_dict = isinstance(space, spaces.Dict)
        boxes = dict(space.spaces) if self._is_dict else {next(iter(keys), ""): space}
        sensors = {key: spec.observation_specs[index] for key, index in keys.items()}
        _require_fit(boxes, actions, sensors, spec.action_spec)
        self._paths = {}
        for key, box in boxes.items():
            statistics = None if normalizer is None else normalizer.obs_rms
            statistics = statistics.get(key) if isinstance(statistics, dict) else statistics
            self._paths[key] = keys[key], _Path(policy, box, sensors[key], normalizer, statistics)

    def forward(self, sensors: list[Tensor]) -> Any:
        return self._packed(
            {key: path.for_extractor(sensors[index]) for key, (index, path) in self._paths.items()}
        )

    def for_predict(self, sensors: list[Tensor]) -> Any:
        """The same observations as the algorithm's environment would give them."""
        return self._packed(
            {key: path.for_policy(sensors[index]).numpy() for key, (index, path) in self._paths.items()}
        )

    def _packed(self, values: dict[str, Any]) -> Any:
        return values if self._is_dict else next(iter(values.values()))


class _Path:
    """One sensor's way. Unity's images are (channels, height, width), from 0 to 1."""

    def __init__(
        self, policy: Any, box: spaces.Box, sensor: ObservationSpec, normalizer: Any, statistics: Any
    ) -> None:
        # VecNormalize declares an image of bytes as floats within its bounds, and leaves other spaces alone.
        was_bytes = statistics is not None and sensor.is_image and (box.high == normalizer.clip_obs).all()
        self._bytes = is_image_space(box) or was_bytes
        self._divided = is_image_space(box) and policy.normalize_images
        # Where both orders give one shape, nothing has transposed the adapter's bytes.
        self._channels_last = box.shape == _channels_last(sensor) and (
            self._bytes or box.shape != sensor.shape
        )
        self._normalizing = None
        if statistics is not None:
            std = np.sqrt(statistics.var + normalizer.epsilon)
            self._normalizing = torch.tensor(statistics.mean).float(), torch.tensor(std).float()
            self._clip = float(normalizer.clip_obs)

    def for_policy(self, values: Tensor) -> Tensor:
        values = self._laid_out(values * 255 if self._bytes else values)
        if self._normalizing is None:
            return values
        mean, std = self._normalizing
        return ((values - mean) / std).clamp(-self._clip, self._clip)

    def for_extractor(self, values: Tensor) -> Tensor:
        """A policy that divides bytes by 255 is back at Unity's values."""
        return self._laid_out(values) if self._divided else self.for_policy(values)

    def _laid_out(self, values: Tensor) -> Tensor:
        return values.permute(0, 2, 3, 1) if self._channels_last else values


def _channels_last(sensor: ObservationSpec) -> tuple[int, ...] | None:
    return (*sensor.shape[1:], sensor.shape[0]) if sensor.is_image else None


def _require_fit(
    boxes: dict[str, Any], actions: ActionSpec, sensors: dict[str, ObservationSpec], wanted: ActionSpec
) -> None:
    if len(boxes) == len(sensors) and boxes.keys() != sensors.keys():
        raise SpecMismatchError(
            f"The policy takes the sensors {sorted(boxes)}, but the environment has {sorted(sensors)}. "
            "Give the environment that it was trained in."
        )
    seen = []
    for key in [*(key for key in sensors if key in boxes), *(key for key in boxes if key not in sensors)]:
        box = boxes[key]
        if not isinstance(box, spaces.Box):
            raise UsageError(
                f"Unity has no observations like {box}. Train through unitylab.adapters.to_sb3, which "
                "gives a Box for each sensor."
            )
        turned = key in sensors and box.shape == _channels_last(sensors[key])
        seen.append(ObservationSpec(sensors[key].shape if turned else box.shape))
    ours, theirs = BehaviorSpec(seen, actions), BehaviorSpec(list(sensors.values()), wanted)
    if not fits(ours, theirs):
        raise SpecMismatchError(describe_mismatch("The policy", ours, "The environment", theirs))


def normalizer_of(algorithm: BaseAlgorithm | None) -> Any:
    """The VecNormalize that changes this algorithm's observations, if there is one."""
    if algorithm is None:
        return None
    if others := _other_wrappers(algorithm.get_env()):
        warn(
            f"The file leaves out what {', '.join(others)} did in training. If that changed observations or "
            "actions, do the same in the game."
        )
    normalizer = algorithm.get_vec_normalize_env()
    # An on-policy algorithm keeps this observation, in its saves too, only under VecNormalize.
    kept = vars(algorithm).get("_last_original_obs")
    if normalizer is None and isinstance(algorithm, OnPolicyAlgorithm) and kept is not None:
        raise UsageError(
            "This model was trained under VecNormalize, whose statistics its save lacks. Give them back "
            "first: model.set_env(VecNormalize.load(path, to_sb3(env)))."
        )
    return normalizer if normalizer is not None and normalizer.norm_obs else None


def _other_wrappers(env: Any) -> list[str]:
    names = []
    while isinstance(env, vec_env.VecEnvWrapper):
        names += [] if isinstance(env, _UNDERSTOOD) else [type(env).__name__]
        env = env.venv
    env = env.envs[0] if isinstance(env, vec_env.DummyVecEnv) else None
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, gymnasium.ObservationWrapper | gymnasium.ActionWrapper):
            names.append(type(env).__name__)
        env = env.env
    return names
