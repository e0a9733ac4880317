"""Writing a policy as an ONNX file for Unity."""

from __future__ import annotations

import copy
import os
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from unitylab.data.errors import UsageError
from unitylab.data.files import replacing
from unitylab.data.names import behavior_key
from unitylab.data.specs import BehaviorSpec
from unitylab.envs.environment import Environment
from unitylab.training.devices import keeping_grad_mode
from unitylab.training.export.check import check_graph
from unitylab.training.export.graph import Outputs, UnityPolicy, build_graph
from unitylab.training.networks.actor import Actor
from unitylab.training.networks.layers import joined

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm

# Where its algorithms and policies derive from. It is optional, so it is not imported to find out.
_SB3_BASES = ("stable_baselines3.common.base_class", "stable_baselines3.common.policies")


def export_onnx(
    module: nn.Module | BaseAlgorithm,
    spec_or_env: BehaviorSpec | Environment,
    path: str | os.PathLike[str],
    *,
    behavior: str | None = None,
) -> None:
    """Write a torch module, or Stable-Baselines3's PPO, A2C or SAC, as a model for Unity.

    A module's `forward` takes one float tensor for each sensor, and returns the continuous actions, the
    logits of all branches side by side, or both in that order. If it has a `memory_size`, it also takes a
    (rows, memory_size) memory last and returns the next one last. Masking and sampling are added here.
    """
    is_sb3 = any(kind.__module__ in _SB3_BASES for kind in type(module).__mro__)
    if not (is_sb3 or isinstance(module, nn.Module)):
        raise UsageError(
            f"Expected a torch.nn.Module, not a {type(module).__name__}. "
            "For a model of unitylab's, use model.export_onnx(path)."
        )
    if isinstance(spec_or_env, Environment):
        spec_or_env = spec_or_env.behaviors[behavior_key(list(spec_or_env.behaviors), behavior)]
    if not isinstance(spec_or_env, BehaviorSpec):
        raise UsageError(f"Expected an environment or a BehaviorSpec, not {spec_or_env!r:.80}.")
    if not (spec_or_env.action_spec.continuous_size or spec_or_env.action_spec.discrete_size):
        raise UsageError("These agents have no actions, so there is nothing to export.")
    if is_sb3 or not isinstance(module, nn.Module):
        from unitylab.training.export.sb3 import FromSB3

        _write(FromSB3(module, spec_or_env), path)
    else:
        _write(_FromModule(module, spec_or_env), path)


def export_actor(actor: Actor, path: str | os.PathLike[str]) -> None:
    _write(_FromActor(actor), path)


def _write(exported: UnityPolicy, path: str | os.PathLike[str]) -> None:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path).lower().endswith(".onnx"):
        raise UsageError(f"Give a path that ends in .onnx, since Unity imports no other; not {path!r:.80}.")
    # Work on a copy, with random numbers set aside, so that training goes on as if nothing had happened.
    with keeping_grad_mode(), torch.random.fork_rng(devices=[]), torch.no_grad():
        exported = copy.deepcopy(exported).cpu().float().eval()
        graph = build_graph(exported)
        check_graph(graph, exported)
    with replacing(path) as file:
        file.write(graph.SerializeToString())


class _FromActor(UnityPolicy):
    def __init__(self, actor: Actor) -> None:
        super().__init__(actor.spec, getattr(actor.body, "memory_size", 0))
        self.actor = actor

    def decide(self, sensors: list[Tensor], memory: Tensor | None, masks: Tensor | None) -> Outputs:
        actor, policy = self.actor, self.actor(sensors, masks, memory)
        logits = joined(policy.branches) if policy.branches else None
        if not self.spec.action_spec.continuous_size:
            return Outputs(None, None, logits, policy.memory)
        sampled = policy.mean + policy.log_std.exp() * torch.randn_like(policy.mean)
        return Outputs(actor.squash(policy.mean), actor.squash(sampled), logits, policy.memory)


class _FromModule(UnityPolicy):
    def __init__(self, module: nn.Module, spec: BehaviorSpec) -> None:
        super().__init__(spec, int(getattr(module, "memory_size", 0)))
        self.module = module

    def decide(self, sensors: list[Tensor], memory: Tensor | None, masks: Tensor | None) -> Outputs:
        actions = self.spec.action_spec
        widths = {
            "continuous actions": actions.continuous_size,
            "logits": sum(actions.discrete_branches),
            "memory": self.memory_size,
        }
        widths = {name: width for name, width in widths.items() if width}
        inputs = sensors if memory is None else [*sensors, memory]
        try:
            returned = self.module(*inputs)
        except (TypeError, RuntimeError) as error:
            raise UsageError(
                f"The module fails on inputs of the shapes {_shapes(inputs)}: {error!s:.300}\n"
                "Its forward must take one tensor for each sensor, then the memory if it has a memory_size."
            ) from error
        parts = list(returned) if isinstance(returned, tuple | list) else [returned]
        rows = int(inputs[0].shape[0])
        if _shapes(parts) != [(rows, width) for width in widths.values()]:
            wanted = ", then ".join(f"{name} {(rows, width)}" for name, width in widths.items())
            raise UsageError(f"For {rows} rows the module must return {wanted}; it gave {_shapes(parts)}.")
        named = dict(zip(widths, parts, strict=True))
        continuous = named.get("continuous actions")
        return Outputs(continuous, continuous, named.get("logits"), named.get("memory"))


def _shapes(parts: list[Any]) -> list[object]:
    return [
        tuple(map(int, part.shape)) if isinstance(part, Tensor) else type(part).__name__ for part in parts
    ]
