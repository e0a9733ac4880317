"""What a behaviour's agents observe and how they act."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, IntFlag

import numpy as np

from unitylab._display import Displayable
from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array
from unitylab.data.errors import UsageError, whole_number
from unitylab.data.text import printable

_MOST_LABELS = 8  # of each sensor or branch, in a line of text


class DimensionProperty(IntFlag):
    UNSPECIFIED = 0
    NONE = 1
    TRANSLATIONAL_EQUIVARIANCE = 2
    VARIABLE_SIZE = 4


class ObservationType(Enum):
    DEFAULT = 0
    GOAL_SIGNAL = 1


_PLAIN, _SPATIAL = DimensionProperty.NONE, DimensionProperty.TRANSLATIONAL_EQUIVARIANCE


def _sizes(name: str, sizes: Sequence[int], minimum: int) -> tuple[int, ...]:
    """As a tuple of ints. People write (3) for (3,), so a lone number counts."""
    return tuple(whole_number(name, size, minimum) for size in np.atleast_1d(sizes).tolist())


@dataclass(frozen=True)
class ObservationSpec:
    """One sensor. Images have the shape (channels, height, width).

    `stack` says how many frames the sensor holds, oldest first, and `labels` names the values of one frame.
    A ray sensor lists its `ray_angles` in degrees, positive to the right; each ray's values are a one-hot of
    the tag hit, a flag for a miss, and the distance as a fraction. All three are for display only.
    """

    shape: tuple[int, ...]
    dimension_property: tuple[DimensionProperty, ...] = ()
    observation_type: ObservationType = ObservationType.DEFAULT
    name: str = ""
    labels: Sequence[str] = field(default=(), compare=False, kw_only=True)
    stack: int = field(default=1, compare=False, kw_only=True)
    ray_angles: Sequence[float] = field(default=(), compare=False, kw_only=True)

    def __post_init__(self) -> None:
        shape = _sizes("A sensor's size", self.shape, 0)
        usual = (_PLAIN, _SPATIAL, _SPATIAL) if len(shape) == 3 else (_PLAIN,) * len(shape)
        object.__setattr__(self, "shape", shape)
        object.__setattr__(self, "dimension_property", tuple(self.dimension_property) or usual)
        object.__setattr__(self, "labels", tuple(self.labels))
        if self.labels and len(self.labels) * self.stack != shape[-1]:
            raise UsageError(
                f"Sensor {self.name!r} has {shape[-1]} values in {self.stack} frame(s), "
                f"but {len(self.labels)} labels. Give one label for each value of a frame."
            )
        object.__setattr__(self, "ray_angles", tuple(map(float, self.ray_angles)))
        rays = len(self.ray_angles) * self.stack
        if rays and (shape[-1] % rays or shape[-1] < 2 * rays):
            raise UsageError(
                f"Sensor {self.name!r} has {shape[-1]} values in {self.stack} frame(s), which "
                f"{len(self.ray_angles)} rays cannot share. Each needs its tags, a miss flag and a distance."
            )

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3

    @property
    def reward_term(self) -> str | None:
        """A one-value sensor named "reward/<term>" carries that term of the reward. No network sees it."""
        prefix, _, term = self.name.partition("/")
        return term if prefix == "reward" and term and self.shape == (1,) else None

    @property
    def is_goal(self) -> bool:
        return self.observation_type == ObservationType.GOAL_SIGNAL

    def __str__(self) -> str:
        return f"{self.name} ({'×'.join(map(str, self.shape))})".lstrip()


@dataclass(frozen=True)
class ActionSpec:
    """`continuous_size` values from -1 to 1, and one choice from each of `discrete_branches`.

    For display, `labels` names the continuous values and `option_labels` names each branch's options.
    `inferred` marks branch sizes that were worked out from a recording, and that give way to a game's own.
    """

    continuous_size: int = 0
    discrete_branches: tuple[int, ...] = ()
    labels: Sequence[str] = field(default=(), compare=False, kw_only=True)
    option_labels: Sequence[Sequence[str]] = field(default=(), compare=False, kw_only=True)
    inferred: bool = field(default=False, compare=False, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        branches = _sizes("A branch's size", self.discrete_branches, 1)
        object.__setattr__(self, "discrete_branches", branches)
        object.__setattr__(self, "continuous_size", whole_number("continuous_size", self.continuous_size, 0))
        if self.labels and len(self.labels) != self.continuous_size:
            raise UsageError(f"Give {self.continuous_size} labels, one for each continuous action.")
        if self.option_labels and tuple(map(len, self.option_labels)) != branches:
            raise UsageError(f"Give option_labels one list for each branch, of the sizes {branches}.")

    @staticmethod
    def create_continuous(continuous_size: int) -> ActionSpec:
        return ActionSpec(continuous_size)

    @staticmethod
    def create_discrete(discrete_branches: Sequence[int]) -> ActionSpec:
        return ActionSpec(0, tuple(discrete_branches))

    @staticmethod
    def create_hybrid(continuous_size: int, discrete_branches: Sequence[int]) -> ActionSpec:
        return ActionSpec(continuous_size, tuple(discrete_branches))

    @property
    def discrete_size(self) -> int:
        return len(self.discrete_branches)

    def is_continuous(self) -> bool:
        return self.continuous_size > 0 and self.discrete_size == 0

    def is_discrete(self) -> bool:
        return self.continuous_size == 0 and self.discrete_size > 0

    def empty_action(self, n_agents: int) -> ActionTuple:
        return ActionTuple(
            np.zeros((n_agents, self.continuous_size), np.float32),
            np.zeros((n_agents, self.discrete_size), np.int32),
        )

    def random_action(self, n_agents: int) -> ActionTuple:
        """Uniform actions from numpy's global generator. Unlike the policy "random", it ignores masks."""
        return ActionTuple(
            np.random.uniform(-1, 1, (n_agents, self.continuous_size)),  # noqa: NPY002
            np.random.random((n_agents, self.discrete_size)) * self.discrete_branches // 1,  # noqa: NPY002
        )

    def __str__(self) -> str:
        parts = [f"{self.continuous_size} continuous"] if self.continuous_size else []
        if self.discrete_branches:
            parts.append(f"discrete branches ({', '.join(map(str, self.discrete_branches))})")
        return " and ".join(parts) or "none"


@dataclass(frozen=True, repr=False)
class BehaviorSpec(Displayable):
    """The sensors, in order, and the actions that a behaviour's agents share."""

    observation_specs: Sequence[ObservationSpec]
    action_spec: ActionSpec

    def __post_init__(self) -> None:
        object.__setattr__(self, "observation_specs", list(self.observation_specs))

    def __hash__(self) -> int:
        return hash((*self.observation_specs, self.action_spec))

    def __str__(self) -> str:
        sensors = ", ".join(map(str, self.observation_specs)) or "none"
        return f"observations: {sensors}; actions: {self.action_spec}"

    def __repr__(self) -> str:
        return f"BehaviorSpec({in_full(self)})"


def in_full(spec: BehaviorSpec) -> str:
    """`str(spec)` with the first few labels."""

    def few(labels: Sequence[str]) -> str:
        shown = ", ".join(map(str, labels[:_MOST_LABELS])) + ", …" * (len(labels) > _MOST_LABELS)
        return f" [{printable(shown)}]" if labels else ""

    sensors = ", ".join(f"{sensor}{few(sensor.labels)}" for sensor in spec.observation_specs) or "none"
    actions = spec.action_spec
    labels = "".join(map(few, [actions.labels, *actions.option_labels]))
    return f"observations: {sensors}; actions: {actions}{labels}"


def reward_sensors(spec: BehaviorSpec) -> dict[int, str]:
    """The position of each sensor that carries a reward term, with the term's name."""
    return {
        index: sensor.reward_term for index, sensor in enumerate(spec.observation_specs) if sensor.reward_term
    }


def split_branches(spec: ActionSpec, options: Array) -> list[Array]:
    """Columns for all options of all branches, as one array per branch."""
    ends = np.cumsum(spec.discrete_branches, dtype=int).tolist()
    return [options[..., end - size : end] for size, end in zip(spec.discrete_branches, ends, strict=True)]


def fits(first: BehaviorSpec, second: BehaviorSpec) -> bool:
    """Whether data made for one can stand in for the other. Names and labels may differ."""
    shapes = [[sensor.shape for sensor in spec.observation_specs] for spec in (first, second)]
    return shapes[0] == shapes[1] and first.action_spec == second.action_spec
