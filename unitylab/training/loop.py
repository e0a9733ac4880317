"""The training loop: act, step, remember, and learn when there is enough."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from unitylab._display import Progress, progress
from unitylab.data.errors import UsageError, warn, whole_number
from unitylab.data.names import behavior_key
from unitylab.data.samplers import Config
from unitylab.envs.environment import stepper_of
from unitylab.envs.jobs import Job, run
from unitylab.envs.stepper import Stepper
from unitylab.training.conditions import shared_conditions
from unitylab.training.curriculum import Curriculum, Outcome
from unitylab.training.threads import threads_for

if TYPE_CHECKING:
    from unitylab.training.learner import Learner


def train(
    models: Iterable[Learner] | Mapping[str, Learner], steps: int, *, train_mode: bool | None = None
) -> None:
    """Train several behaviours of one environment together, each for `steps` more steps of its own.

    A model that gets there early goes on acting for the others' sake, without learning.
    """
    given = models.values() if isinstance(models, Mapping) else models
    chosen = list(given) if isinstance(given, Iterable) else [given]
    if not chosen or not all(hasattr(model, "_collector") for model in chosen):
        raise UsageError("ul.train takes a list of PPO or SAC models, one for each behaviour.")
    if len({id(model._current_env()) for model in chosen}) > 1:
        raise UsageError("Models that train together must share one environment. Set model.env on each.")
    if len({model.behavior for model in chosen}) < len(chosen):
        raise UsageError("Two of these models have the same behaviour. Train them one after the other.")
    run(training(chosen, steps, train_mode))


def training(
    models: Sequence[Learner], steps: int, train_mode: bool | None, show: Callable[..., Progress] = progress
) -> Job[None]:
    """Train until each model has taken `steps` more steps."""
    steps = whole_number("steps", steps)
    first = models[0]
    title = f"Training {type(first).__name__} on {first.behavior}"
    with driving(models, train_mode) as stepper:
        targets = {model: model.steps + steps - model._overshoot for model in models}
        due = {model: model.steps + model._steps_until_update() for model in models}
        for model in models:
            model._overshoot = 0
            model._mark("cell")
            model._warn_if_schedule_ends(targets[model])
        with show(title, steps, "steps", first.history) as shown:
            yield from reaching(
                stepper, targets, lambda left: shown.update(steps - left, real_time=not stepper.train_mode)
            )
    for model in models:
        model._overshoot = model.steps - targets[model]
        if model.steps < due[model]:
            warn(
                f"{steps:,} steps were too few to reach an update, so nothing was learned yet. They are "
                f"kept: the next update comes after {due[model] - model.steps:,} more."
            )


def reaching(stepper: Stepper, targets: Mapping[Learner, int], report: Callable[[int], object]) -> Job[None]:
    """Act and learn until each model has its target number of steps.

    `report` hears the most steps that any has left, between two steps and never during an update.
    """
    models = list(targets)
    while True:
        for model in models:
            if model._is_due():
                model._follow_reward(stepper)
                yield from model._updating()
        short = {model: target - model.steps for model, target in targets.items() if model.steps < target}
        report(max(short.values(), default=0))
        if not short:
            return
        yield from gathering(stepper, models, short)


def collecting(stepper: Stepper, model: Learner) -> Job[None]:
    """Gather enough experience for an update, without learning from it."""
    wanted = model._steps_until_update()
    with progress("Collecting", wanted, "steps") as shown:
        if model._is_cloning():
            yield from model._updating()
        while model._steps_until_update() > 0:
            yield from gathering(stepper, [model], [model])
            shown.update(wanted - max(0, model._steps_until_update()), real_time=not stepper.train_mode)


@contextlib.contextmanager
def driving(models: Sequence[Learner], train_mode: bool | None) -> Iterator[Stepper]:
    stepper = stepper_of(models[0]._current_env())
    for model in models:
        model.rewards.check()
    lessons = _lessons_of(models)
    stepper.take_over()
    returning = shared_conditions([model._trained_under for model in models], stepper, lessons)
    with (
        stepper.under(replace(returning, parameters={**returning.parameters, **lessons})),
        stepper.in_mode(train_mode),
        threads_for(*(model.spec for model in models)),
    ):
        for model in models:
            if model.curriculum:
                rehearse(model.curriculum, stepper, [one.behavior for one in models])
        _require_nothing_left_behind(stepper)
        for model in models:
            model._follow_reward(stepper)
            model._trained_under.remember(stepper, returning.parameters)
            model._size_up_env()
            model._collector.policy.refresh()
        stepper.unattended = True
        try:
            yield stepper
        finally:
            stepper.unattended = False


def gathering(stepper: Stepper, models: Sequence[Learner], recording: Collection[Learner]) -> Job[None]:
    """One environment step, in which each model acts for its own behaviour."""
    started = time.perf_counter()
    yield from setting_lessons(stepper, models)  # another cell may change them during a background run
    steps = yield from stepper.waiting_for_turn()
    for model in models:
        model._follow_reward(stepper)
    deciding = time.perf_counter()
    actions = {model.behavior: model._act(stepper, steps[model.behavior].decisions) for model in models}
    acting_seconds = time.perf_counter() - deciding
    steps = yield from stepper.stepping(actions)
    outcomes = {}
    for model in models:
        if outcome := model._observe(stepper, steps[model.behavior].transitions, model in recording):
            outcomes[model.behavior] = outcome
    for model in recording:
        model._scoreboard.seconds["acting"] += acting_seconds
        model._scoreboard.seconds["environment"] += time.perf_counter() - started - acting_seconds
    for model in models:
        if model.curriculum:
            yield from _advancing_lessons(stepper, model, models, outcomes)
    yield 0.0


def setting_lessons(stepper: Stepper, models: Sequence[Learner]) -> Job[None]:
    """If the open episodes did not begin under these models' parameters, start afresh."""
    _override(stepper, models)
    if not stepper.parameters.reach_open_episodes:
        _require_nothing_left_behind(stepper)
        yield from stepper.resetting()


def _require_nothing_left_behind(stepper: Stepper) -> None:
    if problem := stepper.parameters.left_behind():
        raise UsageError(problem)


def _override(stepper: Stepper, models: Sequence[Learner]) -> None:
    wanted = {**models[0]._trained_under.parameters, **_lessons_of(models)}
    stepper.parameters.override(wanted)


def _lessons_of(models: Sequence[Learner]) -> Config:
    curricula = [model.curriculum for model in models if model.curriculum]
    config = {name: value for curriculum in curricula for name, value in curriculum.config.items()}
    if len(config) < sum(len(curriculum.lessons) for curriculum in curricula):
        raise UsageError(
            "Two of these models have lessons for the same parameter. Give them to one model; "
            "Lesson(behavior=…) says whose returns count."
        )
    return config


def rehearse(curriculum: Curriculum, stepper: Stepper, behaviors: list[str]) -> None:
    """Let a lesson that cannot be given fail now, and not when its turn comes."""
    for parameter, lessons in curriculum.lessons.items():
        for lesson in lessons:
            if lesson.behavior:
                behavior_key(behaviors, lesson.behavior)
            if curriculum._tried_on is stepper.env:
                continue
            if refusal := stepper.parameters.refusal(parameter, lesson.value):
                raise refusal
    if curriculum._tried_on is not stepper.env:
        curriculum._first_episodes = {}  # each environment numbers its own
    curriculum._tried_on = stepper.env


def _advancing_lessons(
    stepper: Stepper, owner: Learner, models: Sequence[Learner], outcomes: Mapping[str, Outcome]
) -> Job[None]:
    curriculum, by_behavior = owner.curriculum, {model.behavior: model for model in models}
    assert curriculum is not None
    for behavior, outcome in outcomes.items():
        curriculum._hear(behavior, outcome)
    for parameter, lesson in curriculum.current.items():
        judged = by_behavior[behavior_key(by_behavior, lesson.behavior or owner.behavior)]
        if curriculum._is_passed(parameter, judged.behavior, judged._progress):
            curriculum._advance(
                parameter, {key: book.episodes_started for key, book in stepper.trackers.items()}
            )
            for model in models:
                model._mark("lesson", curriculum.describe(parameter))
            _override(stepper, models)
            stepper.parameters.accept_open_episodes()
            if lesson.require_reset:
                yield from stepper.resetting()
