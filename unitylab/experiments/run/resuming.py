"""Putting what a saved model has learned into a new one, whose settings may differ."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from unitylab.data.errors import UsageError, warn
from unitylab.data.history import Mark
from unitylab.data.mismatch import require_fit
from unitylab.envs.environment import stepper_of
from unitylab.training.learner import Learner
from unitylab.training.rewards.unit import RewardUnit
from unitylab.training.saving.state import fit_heads_and_optimizers, parts_of, restore, state_of


def resume(model: Learner, saved: Learner) -> None:
    """`model` goes on where `saved` stopped, with its own hyperparameters, signals and lessons."""
    if type(saved) is not type(model):
        raise UsageError(
            f"The checkpoint of {model.behavior} is a {type(saved).__name__} model, which "
            f"{type(model).__name__} cannot go on from. Put trainer_type back, or start a new run."
        )
    _require_same_shape(model, saved)
    env, behavior, state = model.env, model.behavior, state_of(saved)
    assert env is not None
    state["trained_under"] = {}  # the configuration says what it trains under
    before_now = [*saved.trained_under.parameters, *(saved.curriculum.lessons if saved.curriculum else ())]
    dropped = [name for name in before_now if name not in stepper_of(env).parameters.chosen]
    dropped += ["its set_reward"] * bool(
        (conditions := saved.trained_under.conditions) and conditions.shaping
    )
    if dropped:
        warn(f"{behavior} goes on without {', '.join(dropped)}, which the configuration no longer has.")
    if model.trainer.cloner:
        state["parts"].setdefault("cloner", {**model.trainer.cloner.state_dict(), "started_at": saved.steps})
    if model.pool:
        state["parts"].setdefault("pool", model.pool.state_dict())
    if model.curriculum:
        state["place_in_curriculum"] = _place(model, saved)
    with _refusing_other_shapes(model, saved):
        restore(model, state)
        _copy_signals(model, saved)

    before, changes = saved.hyperparameters, []
    for name, value in model.hyperparameters:
        if value != getattr(before, name) and name in model.fixed_hyperparameters:
            warn(f"{name} counts only at the start of a run, so changing it now has no effect.")
        elif value != getattr(before, name):
            changes.append(f"{name}={value}")
    if changes:
        model.history.marks.append(Mark(model.steps, "configure", ", ".join(changes)))


def initialize(model: Learner, saved: Learner) -> None:
    """`model` starts at step 0 from the networks of `saved`. Of another algorithm's, it takes the policy."""
    _require_same_shape(model, saved)
    with _refusing_other_shapes(model, saved):
        if type(saved) is type(model):
            fit_heads_and_optimizers(model, state_of(saved)["heads"])
            theirs = parts_of(saved)
            for name, part in parts_of(model).items():
                if name in model.networks() or isinstance(part, RewardUnit):  # and no optimiser
                    part.load_state_dict(theirs[name].state_dict())
            _copy_signals(model, saved)
        model.actor.load_state_dict(saved.actor.state_dict())  # last, as a critic may share its body


def _require_same_shape(model: Learner, saved: Learner) -> None:
    require_fit("The checkpoint", saved.spec, model.behavior, model.spec)
    if model.network.normalize != saved.network.normalize:
        raise UsageError(
            f"The checkpoint of {model.behavior} was trained with normalize: "
            f"{str(saved.network.normalize).lower()}, and its weights mean nothing otherwise. Set it so."
        )


@contextlib.contextmanager
def _refusing_other_shapes(model: Learner, saved: Learner) -> Iterator[None]:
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
    place = model.curriculum.state_dict()
    if saved.curriculum:
        earlier = saved.curriculum.state_dict()
        place["returns"], place["life_tables"] = earlier["returns"], earlier["life_tables"]
        for name, lessons in model.curriculum.lessons.items():
            if name in earlier["lesson_numbers"]:
                place["lesson_numbers"][name] = min(earlier["lesson_numbers"][name], len(lessons) - 1)
                place["smoothed"][name] = earlier["smoothed"][name]
    return place
