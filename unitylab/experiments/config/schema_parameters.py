"""The `environment_parameters` of a configuration. A number or a sampler reads as one lesson."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping
from typing import Any, Literal

import pydantic
from pydantic import Field, SerializeAsAny, ValidationInfo

from unitylab.data import samplers
from unitylab.experiments.config.sections import Real, Report, Section, Whole


class SamplerParameters(Section):
    seed: Whole = -1

    def as_value(self) -> float | samplers.Sampler:
        """What `env.reset` takes."""
        raise NotImplementedError

    @pydantic.model_validator(mode="after")
    def _can_be_drawn(self) -> SamplerParameters:
        self.as_value()
        return self


class ConstantParameters(SamplerParameters):
    home = "a constant's sampler_parameters"

    value: Real = 0.0

    def as_value(self) -> float:
        return self.value


class UniformParameters(SamplerParameters):
    home = "a uniform sampler's sampler_parameters"

    min_value: Real = 0.0
    max_value: Real = 1.0

    def as_value(self) -> samplers.Uniform:
        return samplers.Uniform(self.min_value, self.max_value)


class GaussianParameters(SamplerParameters):
    home = "a gaussian sampler's sampler_parameters"

    mean: Real = 1.0
    st_dev: Real = 1.0

    def as_value(self) -> samplers.Gaussian:
        return samplers.Gaussian(self.mean, abs(self.st_dev))  # the same distribution


class MultiRangeParameters(SamplerParameters):
    home = "a multirangeuniform sampler's sampler_parameters"

    intervals: list[tuple[Real, Real]] = Field(default=[(0.0, 1.0)])

    def as_value(self) -> samplers.MultiRange:
        return samplers.MultiRange(self.intervals)


_SAMPLERS: dict[str, type[SamplerParameters]] = {
    "constant": ConstantParameters,
    "uniform": UniformParameters,
    "gaussian": GaussianParameters,
    "multirangeuniform": MultiRangeParameters,
}


class SamplerSettings(Section):
    home = "a sampler"
    forgiving = True

    sampler_type: Literal["constant", "uniform", "gaussian", "multirangeuniform"]
    sampler_parameters: SerializeAsAny[SamplerParameters]

    @classmethod
    def expand_shorthand(cls, given: Any, report: Report) -> Any:
        if isinstance(given, str | int | float):
            value = {"true": 1, "false": 0}.get(str(given).lower(), given)
            return {"sampler_type": "constant", "sampler_parameters": {"value": value}}
        return given

    @pydantic.field_validator("sampler_parameters", mode="wrap")
    @classmethod
    def _of_that_type(cls, given: Any, _: Any, info: ValidationInfo) -> Any:
        kind = _SAMPLERS.get(info.data.get("sampler_type", ""))
        return kind.model_validate(given, context=info.context) if kind else None


class CompletionCriteria(Section):
    home = "completion_criteria"
    forgiving = True

    behavior: str
    measure: Literal["reward", "progress"] = "reward"
    min_lesson_length: Whole = 0
    signal_smoothing: bool = True
    threshold: Real = 0.0
    require_reset: bool = False

    @pydantic.model_validator(mode="after")
    def _can_be_met(self) -> CompletionCriteria:
        if self.measure == "progress" and not 0 <= self.threshold <= 1:
            raise ValueError(f"Progress runs from 0 to 1, so the threshold cannot be {self.threshold:g}")
        return self


class LessonSettings(Section):
    home = "a lesson"

    name: str = ""
    value: SamplerSettings
    completion_criteria: CompletionCriteria | None = None

    @pydantic.field_validator("name")
    @classmethod
    def _composed(cls, name: str) -> str:
        return unicodedata.normalize("NFC", name)  # it is only shown, and accents then take no column


class ParameterSettings(Section):
    home = "an environment parameter"

    curriculum: list[LessonSettings] = Field(min_length=1)

    @pydantic.field_validator("curriculum")
    @classmethod
    def _each_leads_to_the_next(cls, lessons: list[LessonSettings]) -> list[LessonSettings]:
        for number, lesson in enumerate(lessons[:-1]):
            if not lesson.completion_criteria:
                raise ValueError(f"Lesson {number} needs completion_criteria, or the next never comes")
        return lessons


def as_lessons(name: str, given: Any) -> Any:
    """A parameter in its long form."""
    is_sampler = isinstance(given, Mapping) and "curriculum" not in given
    if isinstance(given, str | int | float) or (is_sampler and any("sampler" in key for key in given)):
        return {"curriculum": [{"name": name, "value": given}]}
    return given
