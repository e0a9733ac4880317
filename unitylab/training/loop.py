"""The training loop: act, step, remember, and learn when there is enough."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from unitylab._display import progress
from unitylab.data.errors import warn, whole_number
from unitylab.envs.environment import stepper_of
from unitylab.envs.jobs import Job
from unitylab.envs.stepper import Stepper
from unitylab.training.tensors import threads_for

if TYPE_CHECKING:
    from unitylab.training.learner import Learner


def training(models: Sequence[Learner], steps: int, train_mode: bool | None) -> Job[None]:
    """Train until each model has taken `steps` more steps."""
    steps = whole_number("steps", steps)
    first = models[0]
    targets = [model.steps + steps - model._overshoot for model in models]
    due = [model.steps + model._steps_until_update() for model in models]

    def remaining() -> int:
        return max(target - model.steps for model, target in zip(models, targets, strict=True))

    title = f"Training {type(first).__name__} on {first.behavior}"
    with driving(models, train_mode) as stepper, progress(title, steps, "steps", first.history) as shown:
        for model in models:
            model._overshoot = 0
            model._mark("cell")
        while True:
            for model in models:
                if model._steps_until_update() <= 0:
                    yield from model._timed_learning()
            shown.update(min(steps, steps - remaining()), real_time=not stepper.train_mode)
            if remaining() <= 0:
                break
            yield from gathering(stepper, models)
    for model, target, first_update in zip(models, targets, due, strict=True):
        model._overshoot = model.steps - target
        if model.steps < first_update:
            warn(
                f"{steps:,} steps were too few to reach an update, so nothing was learned yet. They are "
                f"kept: the next update comes after {first_update - model.steps:,} more."
            )


def collecting(model: Learner, train_mode: bool | None) -> Job[None]:
    """Gather enough experience for an update, without learning from it."""
    wanted = model._steps_until_update()
    with driving([model], train_mode) as stepper, progress("Collecting", wanted, "steps") as shown:
        while model._steps_until_update() > 0:
            yield from gathering(stepper, [model])
            shown.update(wanted - max(0, model._steps_until_update()), real_time=not stepper.train_mode)


@contextlib.contextmanager
def driving(models: Sequence[Learner], train_mode: bool | None) -> Iterator[Stepper]:
    stepper = stepper_of(models[0]._current_env())
    stepper.take_over()
    for model in models:
        model.rewards.check()
    with stepper.in_mode(train_mode), threads_for(models[0].spec):
        stepper.unattended = True
        try:
            yield stepper
        finally:
            stepper.unattended = False


def gathering(stepper: Stepper, models: Sequence[Learner]) -> Job[None]:
    """One environment step, in which each model acts for its own behaviour."""
    started = time.perf_counter()
    steps = yield from stepper.waiting_for_turn()
    actions, acting_seconds = {}, 0.0
    for model in models:
        if model._left_at != (stepper, stepper.moves):
            model._collector.mind_the_gap()
            model._scoreboard.mind_the_gap()
        deciding = time.perf_counter()
        actions[model.behavior] = model._collector.act(steps[model.behavior].decisions)
        acting_seconds += time.perf_counter() - deciding
    steps = yield from stepper.stepping(actions)
    for model in models:
        model._left_at = (stepper, stepper.moves)
        model._scoreboard.hear(stepper.stats)
        batch = steps[model.behavior].transitions
        kept = None if batch is None else model._collector.keep(batch)
        if kept is not None:
            model.steps += len(kept)
            model._scoreboard.follow(kept)
        model._scoreboard.seconds["acting"] += acting_seconds
        model._scoreboard.seconds["environment"] += time.perf_counter() - started - acting_seconds
    yield 0.0
