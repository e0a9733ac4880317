"""Putting what a saved model has learned into a new one, whose settings may differ."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from torch import nn

from unitylab.data.errors import UsageError, warn
from unitylab.data.mismatch import require_fit
from unitylab.training.learner import Learner
from unitylab.training.model import Model
from unitylab.training.rewards.unit import RewardUnit


def resume(model: Learner, saved: Model) -> None:
    """`model` goes on where `saved` stopped, with its own hyperparameters, signals and lessons."""
    if not isinstance(saved, Learner) or type(saved) is not type(model):
        raise UsageError(
            f"The checkpoint of {model.behavior} is a {type(saved).__name__} model, which "
            f"{type(model).__name__} cannot go on from. Put trainer_type back, or start a new run."
        )
    _require_same_shape(model, saved)
    env, behavior, state = model.env, model.behavior, saved._state()
    assert env is not None
    state |= {"behavior": behavior, "trained_under": {}}  # the configuration says what it trains under
    if model._cloner:
        state["parts"].setdefault("cloner", {**model._cloner.state_dict(), "started_at": saved.steps})
    if model.curriculum:
        state["place_in_curriculum"] = _place(model, saved)
    with _refusing_other_shapes(model, saved):
        model._restore(state)
        _copy_signals(model, saved)
    model.env = env

    before, changes = saved.hyperparameters, []
    for name, value in model.hyperparameters:
        if value != getattr(before, name) and name in model._fixed_settings:
            warn(f"{name} counts only at the start of a run, so changing it now has no effect.")
        elif value != getattr(before, name):
            changes.append(f"{name}={value}")
    if changes:
        model._mark("configure", ", ".join(changes))


def initialize(model: Learner, saved: Model) -> None:
    """`model` starts at step 0 from the networks of `saved`. Of another algorithm's, it takes the policy."""
    _require_same_shape(model, saved)
    with _refusing_other_shapes(model, saved):
        if isinstance(saved, Learner) and type(saved) is type(model):
            model._match_heads(saved._signal_heads()[0].names)
            theirs = saved._stateful()
            for name, part in model._stateful().items():
                if isinstance(part, nn.Module | RewardUnit):  # a network or its scale, and not an optimiser
                    part.load_state_dict(theirs[name].state_dict())
            _copy_signals(model, saved)
        model.actor.load_state_dict(saved.actor.state_dict())  # last, as a critic may share its body


def _require_same_shape(model: Learner, saved: Model) -> None:
    require_fit("The checkpoint", saved.spec, model.behavior, model.spec)
    if model.network.normalize != saved.network.normalize:
        raise UsageError(
            f"The checkpoint of {model.behavior} was trained with normalize: "
            f"{str(saved.network.normalize).lower()}, and its weights mean nothing otherwise. Set it so."
        )


@contextlib.contextmanager
def _refusing_other_shapes(model: Learner, saved: Model) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, KeyError) as error:
        raise UsageError(
            f"The checkpoint of {model.behavior} ({type(saved).__name__}, {saved.network}) does not fit the "
            f"configured networks ({type(model).__name__}, {model.network}). Make network_settings, "
            "shared_critic and the reward signals' networks as they were, or start a new run."
        ) from error


def _copy_signals(model: Learner, saved: Learner) -> None:
    for name, signal in zip(model.rewards.names, model.rewards, strict=True):
        if name in saved.rewards.names:
            signal.load_state_dict(saved.rewards[name].state_dict())


def _place(model: Learner, saved: Learner) -> dict[str, object]:
    """The saved place in the lessons, as far as the model still has them."""
    assert model.curriculum is not None
    place = model.curriculum._place()
    if saved.curriculum:
        earlier = saved.curriculum._place()
        place["returns"], place["life_tables"] = earlier["returns"], earlier["life_tables"]
        for name, lessons in model.curriculum.lessons.items():
            if name in earlier["lesson_numbers"]:
                place["lesson_numbers"][name] = min(earlier["lesson_numbers"][name], len(lessons) - 1)
                place["smoothed"][name] = earlier["smoothed"][name]
    return place
