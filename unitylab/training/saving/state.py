"""What a save holds of a model, and putting it back. `model` is a `Learner` throughout."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import nn

from unitylab.data.errors import UsageError
from unitylab.training.devices import seeded
from unitylab.training.networks.critic import ValueHeads
from unitylab.training.optimizer import Adam, exchange

_PLAIN = (type(None), bool, int, float, str, np.generic, torch.Tensor)


class MissingCodeError(UsageError):
    """The file is sound, but the call did not bring the code that it needs."""


def state_of(model: Any) -> dict[str, Any]:
    trainer, cloning, curriculum, layout = model.trainer, model.cloning, model.curriculum, layout_of(model)
    stock: Any = next(kind for kind in type(model).__mro__ if kind.__module__.startswith("unitylab."))
    has_own_code = type(model) is not stock or model.network.encoder or layout != trainer.first_layout
    trainer.follow_parameters()
    return {
        "kind": stock.__name__,
        "subclass": None if type(model) is stock else type(model).__name__,
        "own_encoder": bool(model.network.encoder),
        "layout": layout if has_own_code else None,
        "frozen": [name for name, weights in _named_parameters(model) if not weights.requires_grad],
        "behavior": model.behavior,
        "plays_all_teams": model.plays_all_teams,
        "self_play": model.pool and dict(model.pool.settings),
        "spec": model.spec,
        "network": model.network.changed(encoder=None),
        "hyperparameters": dict(model.hyperparameters),
        "steps": model.steps,
        "overshoot": trainer.overshoot,
        "history": {name: getattr(model.history, name) for name in ("records", "marks", "logged")},
        "random": model.rng.bit_generator.state,
        "parts": {name: part.state_dict() for name, part in parts_of(model).items()},
        "attributes": {name: value for name, value in _own_attributes(model).items() if _is_plain(value)},
        "heads": next((heads.names for heads in _value_heads(model)), []),
        "signals": model.rewards.state(),
        "task": trainer.task,
        "trained_under": model.trained_under.state_dict(),
        "demos": model.demos if model.offline else None,
        "cloning": cloning and {"demos": cloning.demos, "settings": dict(cloning.settings)},
        "curriculum": curriculum and curriculum.lessons,
        "place_in_curriculum": curriculum and curriculum.state_dict(),
    }


def restore(model: Any, state: dict[str, Any]) -> None:
    """Fill a model that was made with the saved spec and settings. Its signals are not touched."""
    fit_heads_and_optimizers(model, state["heads"])
    is_same_class = type(model).__name__ == (state["subclass"] or state["kind"])
    for name, part in parts_of(model).items():
        if is_same_class or (
            name in state["parts"] and (name not in own_optimizers(model) or name in (state["layout"] or ()))
        ):
            part.load_state_dict(state["parts"][name])
    for name, value in state["attributes"].items():
        if (
            isinstance(own := vars(model).get(name), torch.Tensor) and own.requires_grad
        ):  # an optimiser has it
            own.data.copy_(value)
        elif name not in model.trainer.base_attributes and not callable(getattr(model, name, None)):
            vars(model)[name] = value.to(model.device) if isinstance(value, torch.Tensor) else value
    for name, weights in _named_parameters(model):
        weights.requires_grad_((is_same_class or weights.requires_grad) and name not in state["frozen"])
    model.steps, model.trainer.overshoot, model.trainer.task = (
        state["steps"],
        state["overshoot"],
        state["task"],
    )
    for name in ("records", "marks", "logged"):
        setattr(model.history, name, state["history"][name])
    model.trained_under.load_state_dict(state["trained_under"])
    if model.curriculum:
        model.curriculum.load_state_dict(state["place_in_curriculum"])
    model.rng.bit_generator.state = state["random"]


def fit_heads_and_optimizers(model: Any, names: list[str]) -> None:
    """Give it value heads for these signals, which may have changed since its last update."""
    for heads in _value_heads(model):
        if names and heads.names != names:
            old = list(heads.parameters())
            with seeded(model.rng):
                heads.serve(names)
            for optimizer in own_optimizers(model).values():
                exchange(optimizer, dict(zip(old, heads.parameters(), strict=True)))
    model.trainer.follow_parameters()


def own_optimizers(model: Any) -> dict[str, torch.optim.Optimizer]:
    """Those that a user has made."""
    parts = vars(model).items()
    return {
        name: one for name, one in parts if isinstance(one, torch.optim.Optimizer) and type(one) is not Adam
    }


def parts_of(model: Any) -> dict[str, Any]:
    """All that has a `state_dict`, by its name in a save."""
    parts = {
        **_own_attributes(model),
        "life_table": model.trainer.statistics.life_table,
        "cloner": model.trainer.cloner,
        "pool": model.pool,
    }
    return {name: part for name, part in parts.items() if hasattr(part, "load_state_dict")}


def layout_of(model: Any) -> dict[str, str]:
    """Each layer in words, by which a load can tell whether it has built the same networks."""
    layout = {name: type(optimizer).__name__ for name, optimizer in own_optimizers(model).items()}
    first_paths: dict[nn.Module, str] = {}
    for name, network in model.networks().items():
        layout |= layers_of(network, name)
        for path, module in network.named_modules(prefix=name, remove_duplicate=False):
            if first_paths.setdefault(module, path) != path and any(True for _ in module.parameters()):
                layout[path] += f", the same as {first_paths[module]}"
    return layout


def layers_of(network: nn.Module, name: str) -> dict[str, str]:
    layout = {}
    for path, module in network.named_modules(prefix=name, remove_duplicate=False):
        shapes = [f"{key} {tuple(weights.shape)}" for key, weights in module.named_parameters(recurse=False)]
        details = (
            [] if ".heads." in path else [module.extra_repr(), *shapes]
        )  # heads come and go with signals
        details += ["its own forward"] * ("forward" in vars(module))
        layout[path] = f"{type(module).__name__}({', '.join(filter(None, details))})"
    return layout


def require_layout(saved: dict[str, str], built: dict[str, str]) -> None:
    for path in saved | built:
        if saved.get(path) != built.get(path):
            raise MissingCodeError(
                f"In the earlier model, {path} was {saved.get(path, 'not there')}, and in this one it is "
                f"{built.get(path, 'not there')}. Weights hold no code, so build the same networks "
                "again: pass the same network=, or make the edit in the setup() of a subclass for cls=."
            )


def _own_attributes(model: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(model).items() if name not in model.trainer.base_attributes}


def _named_parameters(model: Any) -> list[tuple[str, nn.Parameter]]:
    return [pair for name, network in model.networks().items() for pair in network.named_parameters(name)]


def _value_heads(model: Any) -> list[ValueHeads]:
    return [
        one
        for network in model.networks().values()
        for one in network.modules()
        if isinstance(one, ValueHeads)
    ]


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple, dict):
        return all(map(_is_plain, value.items() if type(value) is dict else value))
    return isinstance(value, _PLAIN) or (isinstance(value, np.ndarray) and value.dtype.kind in "biuf")
