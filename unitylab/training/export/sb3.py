"""A Stable-Baselines3 policy with Unity's inputs and outputs. Imported only once a user has passed one."""

from __future__ import annotations

import copy
import gc
import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.sac.policies import LOG_STD_MAX, LOG_STD_MIN
from torch import Tensor, nn

from unitylab.data.errors import UsageError, warn
from unitylab.data.specs import ActionSpec, BehaviorSpec
from unitylab.training.export.graph import Outputs, UnityPolicy
from unitylab.training.export.sb3_inputs import Inputs, normalizer_of

_OWN_MODULE = "Wrap its layers in a torch module of your own, and give that to ul.export_onnx."


class FromSB3(UnityPolicy):
    """Holds only the policy's layers: the policy itself keeps tensors that cannot be copied."""

    def __init__(self, model: Any, spec: BehaviorSpec) -> None:
        super().__init__(spec, memory_size=0)
        algorithm = model if isinstance(model, BaseAlgorithm) else _algorithm_of(model)
        policy: Any = model.policy if isinstance(model, BaseAlgorithm) else model
        actor = getattr(policy, "actor", policy)
        self.log_std: Any = getattr(actor, "log_std", None)
        if hasattr(actor, "mlp_extractor") and not hasattr(actor, "lstm_actor"):  # PPO and A2C
            layers = actor.pi_features_extractor, actor.mlp_extractor, actor.action_net
        elif hasattr(actor, "latent_pi"):  # SAC
            layers = actor.features_extractor, actor.latent_pi, actor.mu
        else:
            raise UsageError(
                f"Of Stable-Baselines3, the policies of PPO, A2C and SAC can be exported, but not "
                f"{type(model).__name__}. {_OWN_MODULE}"
            )
        self.extractor, self.mlp, self.head = (_exportable(layer) for layer in layers)
        self.preprocessing = Inputs(policy, spec, normalizer_of(algorithm), _actions_of(policy.action_space))
        self.squashed = bool(actor.squash_output)
        self.noise_variance: Tensor | None = None  # of gSDE's noise, for each latent value and action
        if getattr(actor, "use_sde", False):
            self.noise_variance = actor.action_dist.get_std(self.log_std).detach().cpu() ** 2
        self.log_std = copy.deepcopy(self.log_std)
        if spec.action_spec.continuous_size:
            self._note_bounds(policy.action_space)
        self.cpu().eval()
        self._require_agreement(policy)

    def _note_bounds(self, space: spaces.Box) -> None:
        low, high = torch.tensor(space.low).float().flatten(), torch.tensor(space.high).float().flatten()
        self.middle, self.reach = (high + low) / 2, (high - low) / 2
        if (low != -1).any() or (high != 1).any():
            warn(
                f"The policy's actions lie in {space}, but an agent's run from -1 to 1. The file gives -1 "
                "for the lower bound and 1 for the upper, as a Gymnasium task opened here takes them."
            )

    def decide(self, sensors: list[Tensor], memory: Tensor | None, masks: Tensor | None) -> Outputs:
        features = self.extractor(self.preprocessing(sensors))
        latent = getattr(self.mlp, "forward_actor", self.mlp)(features)
        mean = self.head(latent)
        if self.spec.action_spec.discrete_size:
            return Outputs(None, None, mean, None)
        if self.noise_variance is not None:
            std = ((latent * latent) @ self.noise_variance).sqrt()
        elif isinstance(self.log_std, nn.Module):
            std = self.log_std(latent).clamp(LOG_STD_MIN, LOG_STD_MAX).exp()
        else:
            std = self.log_std.exp()
        return Outputs(self._bounded(mean), self._bounded(mean + std * torch.randn_like(mean)), None, None)

    def _bounded(self, raw: Tensor) -> Tensor:
        return raw.tanh() if self.squashed else ((raw - self.middle) / self.reach).clamp(-1, 1)

    @torch.no_grad()
    def _require_agreement(self, policy: Any) -> None:
        """A subclass may do anything between the layers that were taken from it."""
        rng = np.random.default_rng(0)
        sensors = [
            torch.tensor(rng.integers(256, size=(16, *sensor.shape)) / 255, dtype=torch.float32)
            for sensor in self.spec.observation_specs
        ]
        was_training = policy.training
        expected, _ = policy.predict(self.preprocessing.for_predict(sensors), deterministic=True)
        policy.set_training_mode(was_training)
        expected = torch.tensor(expected).reshape(16, -1)
        refusal = UsageError(
            f"{type(policy).__name__} acts otherwise than its layers alone do, so nothing was written. "
            + _OWN_MODULE
        )
        try:
            with torch.random.fork_rng(devices=[]):
                result = self.decide(sensors, None, None)
        except (TypeError, RuntimeError) as error:
            raise refusal from error
        if result.logits is None:
            assert result.likeliest is not None
            gap = result.likeliest - (expected - self.middle) / self.reach
        else:  # by their logits, since a near tie may go either way
            branches = result.logits.split(list(self.spec.action_spec.discrete_branches), dim=1)
            chosen = [logits.gather(1, expected[:, [index]]) for index, logits in enumerate(branches)]
            gap = torch.cat(chosen, 1) - torch.stack([logits.amax(1) for logits in branches], 1)
        if gap.abs().max() > 1e-3:
            raise refusal


def _algorithm_of(policy: Any) -> BaseAlgorithm | None:
    """A policy has no link to its algorithm, yet only that knows whether VecNormalize stands before it."""
    for candidate in gc.get_objects():
        if BaseAlgorithm in type(candidate).__mro__:
            own = getattr(candidate, "policy", None)
            if own is policy or getattr(own, "actor", None) is policy:
                return candidate
    return None


def _actions_of(space: spaces.Space[Any]) -> ActionSpec:
    if isinstance(space, spaces.Box):
        return ActionSpec(space.low.size)
    if isinstance(space, spaces.Discrete):
        return ActionSpec(0, (int(space.n),))
    if isinstance(space, spaces.MultiDiscrete):
        return ActionSpec(0, tuple(space.nvec.flatten().tolist()))
    raise UsageError(
        f"Unity has no actions like {space}. Train through unitylab.adapters.to_sb3, which gives a Box, a "
        "Discrete or a MultiDiscrete."
    )


class _Reshape(nn.Module):
    """Flattens each row with an operator that ML-Agents' own models use."""

    def forward(self, values: Tensor) -> Tensor:
        return values if values.ndim == 2 else values.reshape(-1, math.prod(map(int, values.shape[1:])))


def _exportable(layer: nn.Module) -> Any:
    layer = copy.deepcopy(layer)
    for parent in list(layer.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Flatten and (child.start_dim, child.end_dim) == (1, -1):
                setattr(parent, name, _Reshape())
    return layer
