"""Lessons: environment parameters that change as the agent gets better."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field

from unitylab.data.errors import UsageError, unknown_name
from unitylab.data.samplers import Sampler, checked_config
from unitylab.data.summary import Summarised, Summary
from unitylab.training.settings import Settings


class Lesson(Settings):
    """A parameter's `value`, a number or a sampler, until the `measure` exceeds `threshold`.

    "reward" is the mean return of the last `min_lesson_length` episodes, and "progress" is the model's steps
    divided by its `max_steps`. `behavior` says whose count, when several models train together.
    """

    value: Any
    threshold: float | None = None
    name: str = ""
    measure: Literal["reward", "progress"] = "reward"
    min_lesson_length: Annotated[int, Field(ge=0)] = 20
    signal_smoothing: bool = True
    require_reset: bool = False
    behavior: str | None = None

    @pydantic.field_validator("value")
    @classmethod
    def _number_or_sampler(cls, value: Any) -> float | Sampler:
        return checked_config({"value": value})["value"]


class Curriculum(Summarised):
    """`ul.Curriculum(gravity=[ul.Lesson(4, threshold=50), ul.Lesson(ul.Uniform(8, 20))])`

    Each parameter goes through its own lessons. A model that is given a curriculum works on its own copy.
    """

    def __init__(
        self, lessons: Mapping[str, Sequence[Lesson]] | None = None, /, **more: Sequence[Lesson]
    ) -> None:
        self.lessons = {name: _checked(name, steps) for name, steps in {**(lessons or {}), **more}.items()}
        if not self.lessons:
            raise UsageError("A curriculum needs lessons: ul.Curriculum(gravity=[ul.Lesson(…), …]).")
        self.lesson_numbers = dict.fromkeys(self.lessons, 0)  # from 0; set one to skip ahead or go back
        self._smoothed = dict.fromkeys(self.lessons, 0.0)
        self._returns: dict[str, deque[float]] = {}  # by behaviour, since the last advance
        self._tried_on: object = None  # the environment that has accepted every lesson

    @property
    def current(self) -> dict[str, Lesson]:
        self._check_numbers()
        return {name: lessons[self.lesson_numbers[name]] for name, lessons in self.lessons.items()}

    @property
    def config(self) -> dict[str, float | Sampler]:
        """The current lessons' values, as `env.reset` takes them."""
        return {name: lesson.value for name, lesson in self.current.items()}

    def describe(self, parameter: str) -> str:
        lesson, number = self.current[parameter], self.lesson_numbers[parameter]
        return f"{lesson.name or f'lesson {number}'}: {parameter} = {lesson.value}"

    def summary(self) -> Summary:
        places = {
            name: f"{self.describe(name)} (last: {len(self.lessons[name]) - 1})" for name in self.lessons
        }
        return Summary("Curriculum", places)

    def _check_numbers(self) -> None:
        """People set `lesson_numbers` by hand."""
        for name, number in self.lesson_numbers.items():
            if name not in self.lessons:
                raise unknown_name("parameter of the curriculum", name, self.lessons)
            if not (isinstance(number, int) and 0 <= number < len(self.lessons[name])):
                raise UsageError(f"{name!r} has lessons 0 to {len(self.lessons[name]) - 1}, not {number!r}.")

    def _place(self) -> dict[str, Any]:
        returns = {behavior: list(recent) for behavior, recent in self._returns.items()}
        return {"lesson_numbers": self.lesson_numbers, "smoothed": self._smoothed, "returns": returns}

    def _resume(self, place: dict[str, Any]) -> None:
        self.lesson_numbers, self._smoothed = place["lesson_numbers"], place["smoothed"]
        for behavior, returns in place["returns"].items():
            self._hear(behavior, returns)

    def _hear(self, behavior: str, returns: Iterable[float]) -> None:
        if behavior not in self._returns:
            longest = max(lesson.min_lesson_length for lessons in self.lessons.values() for lesson in lessons)
            self._returns[behavior] = deque(maxlen=max(1, longest))
        self._returns[behavior].extend(returns)

    def _is_passed(self, parameter: str, behavior: str, progress: float) -> bool:
        lesson, returns = self.current[parameter], self._returns.get(behavior, ())
        is_last = self.lesson_numbers[parameter] == len(self.lessons[parameter]) - 1
        if is_last or lesson.threshold is None or len(returns) < lesson.min_lesson_length:
            return False
        if lesson.measure == "progress":
            return progress > lesson.threshold
        if not returns:
            return False
        measure = sum(returns) / len(returns)
        if lesson.signal_smoothing:
            measure = self._smoothed[parameter] = 0.25 * self._smoothed[parameter] + 0.75 * measure
        # Smoothing starts from 0, which must not pass a negative threshold by itself.
        return min(measure, sum(returns) / len(returns)) > lesson.threshold

    def _advance(self, parameter: str) -> None:
        self.lesson_numbers[parameter] += 1
        self._smoothed[parameter] = 0.0
        self._returns.clear()


def _checked(parameter: str, lessons: Sequence[Lesson]) -> list[Lesson]:
    if not (isinstance(lessons, Sequence) and lessons and all(isinstance(one, Lesson) for one in lessons)):
        raise UsageError(f"The lessons of {parameter!r} must be a list of ul.Lesson, not {lessons!r:.80}.")
    for number, lesson in enumerate(lessons[:-1]):
        if lesson.threshold is None:
            raise UsageError(f"Lesson {number} of {parameter!r} needs a threshold, or the next never comes.")
        if lesson.measure == "progress" and not 0 <= lesson.threshold <= 1:
            raise UsageError(
                f"Progress runs from 0 to 1, so {parameter!r} cannot wait for {lesson.threshold}."
            )
    return list(lessons)
