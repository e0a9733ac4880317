"""Making a Gymnasium task, and translating its spaces."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array
from unitylab.data.errors import MissingExtraError, UnknownNameError, UsageError, warn
from unitylab.data.extras import import_extra
from unitylab.data.specs import ActionSpec, ObservationSpec

gymnasium = import_extra("gymnasium", "Opening a Gymnasium task")
spaces = gymnasium.spaces

_UNBOUNDED = 1e30  # tasks also write "no bound" as the largest float
_MOST_CHANNELS = 4

Reader = Callable[[Sequence[Any]], Array]  # from the agents' observations to one sensor's batch


def make_task(task_id: str, options: Mapping[str, Any]) -> Any:
    if task_id.startswith("ALE/") and task_id not in gymnasium.registry:
        import_extra("ale_py", "An Atari game")  # importing it registers the games
    try:
        return gymnasium.make(task_id, **options)
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        raise MissingExtraError(f"{task_id} needs a package that is missing: {error}") from error
    except gymnasium.error.Error as error:
        raise UnknownNameError(
            f"Gymnasium cannot make {task_id!r}: {error} gymnasium.pprint_registry() lists its tasks. "
            'For one from another package, name the package too: "gymnasium:package:Task-v0".'
        ) from None
    except TypeError as error:
        if not options:
            raise
        raise UsageError(f"{task_id} does not take the options {', '.join(options)}: {error}") from error


def sensors_of(space: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[ObservationSpec, Reader]]:
    """A sensor for each part of an observation space. `path` leads to `space` from the outermost one."""
    name = ".".join(map(str, path)) or "observation"

    def parts(seen: Sequence[Any]) -> Sequence[Any]:
        for key in path:
            seen = [whole[key] for whole in seen]
        return seen

    if isinstance(space, spaces.Dict | spaces.Tuple) and len(space):
        for key in space.keys() if isinstance(space, spaces.Dict) else range(len(space)):
            yield from sensors_of(space[key], (*path, key))
    elif isinstance(space, spaces.Box):
        kind, shape = np.uint8 if space.dtype == np.uint8 else np.float32, space.shape
        if len(shape) == 3 and shape[2] <= _MOST_CHANNELS:
            sensor = ObservationSpec((shape[2], *shape[:2]), name=name)
            yield sensor, lambda seen: np.array(parts(seen), kind).transpose(0, 3, 1, 2).copy()
            return
        if len(shape) == 2 and kind is np.uint8 and (space.high == 255).all():  # a grey picture
            shape = (1, *shape)
        elif not (len(shape) == 3 and shape[0] <= _MOST_CHANNELS):
            shape = (spaces.flatdim(space),)
        yield (
            ObservationSpec(shape, name=name),
            lambda seen: np.array(parts(seen), kind).reshape(len(seen), *shape),
        )
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        sensor = ObservationSpec((spaces.flatdim(space),), name=name)
        yield sensor, lambda seen: np.array([spaces.flatten(space, one) for one in parts(seen)], np.float32)
    else:
        raise UsageError(
            f"The task observes {space} as {name!r}, which is no array of a fixed size. Register a version "
            "that leaves it out or converts it, with gymnasium.wrappers.FilterObservation for example."
        )


def actions_of(space: Any) -> tuple[ActionSpec, Callable[[ActionTuple], Sequence[Any]]]:
    """Our spec for an action space, and a function from our actions to one of the task's for each agent."""
    if isinstance(space, spaces.Discrete):
        return ActionSpec(0, (int(space.n),)), lambda ours: (ours.discrete[:, 0] + int(space.start)).tolist()

    def shaped(values: Array) -> list[Array]:
        return [row.reshape(space.shape) for row in values.astype(space.dtype)]

    if isinstance(space, spaces.MultiDiscrete):
        spec = ActionSpec(0, tuple(space.nvec.ravel()))
        return spec, lambda ours: shaped(ours.discrete + space.start.ravel())
    if isinstance(space, spaces.MultiBinary):
        return ActionSpec(0, (2,) * spaces.flatdim(space)), lambda ours: shaped(ours.discrete)
    if not isinstance(space, spaces.Box):
        raise UsageError(
            f"The task acts in {space}. Register a version whose actions are a Box, Discrete or "
            "MultiDiscrete, with gymnasium.wrappers.TransformAction for example."
        )
    low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
    no_low, no_high = low < -_UNBOUNDED, high > _UNBOUNDED
    if no_low.any() or no_high.any():
        low = np.where(no_low, np.where(no_high, -1, high - 2), low)
        high = np.where(no_high, low + 2, high)
        warn(
            f"The task's actions are unbounded ({space}), and ours run from -1 to 1, so they reach only "
            f"from {low} to {high}. For another range, register a version with finite bounds."
        )
    whole = space.dtype.kind != "f"
    middle, reach = (low + high) / 2, (high - low + whole) / 2  # each whole number gets an equal share

    def rescaled(ours: ActionTuple) -> list[Array]:
        values = middle + ours.continuous * reach
        return shaped((values.round() if whole else values).clip(low, high))

    return ActionSpec(len(low)), rescaled
