"""What a user calls a game's values. Unity sends only the names and shapes of its sensors."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from unitylab.data.errors import UnknownNameError, UsageError, unknown_name, whole_number
from unitylab.data.names import bare_name
from unitylab.data.specs import ActionSpec, BehaviorSpec, ObservationSpec
from unitylab.data.text import counted

LabelDict = Mapping[Any, Any]  # as `Environment.set_labels` describes it

_ACTION_KEYS = CONTINUOUS, DISCRETE = "actions.continuous", "actions.discrete"
STACKED = re.compile(r"StackingSensor_size([1-9]\d{0,3})_")  # how Unity names a stack
_DETAILS = ("labels", "stack", "ray_angles")


class Labels:
    """A copy of the user's dict, which can be laid over any behaviour's spec."""

    def __init__(self, given: LabelDict | None = None) -> None:
        if not isinstance(given, Mapping | None):
            raise UsageError(
                f"labels must be a dict by sensor, such as {{0: ['x', 'z']}}, not {given!r:.80}."
            )
        self._shared: dict[Any, Any] = {}
        self._by_behavior: dict[str, dict[Any, Any]] = {}
        for key, entry in (given or {}).items():
            if isinstance(key, str) and _is_for_a_behavior(entry):
                self._by_behavior[key] = {inner: _copied(inner, value) for inner, value in entry.items()}
            else:
                self._shared[key] = _copied(key, entry)

    def awaited(self, behaviors: Iterable[str]) -> list[str]:
        """The behaviours that it has labels for, and that are not among these."""
        known = {name for key in behaviors for name in (key, bare_name(key))}
        return [name for name in self._by_behavior if name not in known]

    def check_names(self, specs: Mapping[str, BehaviorSpec]) -> None:
        """Refuse a key that means nothing here. A behaviour's full key may be of one that is yet to come."""
        for name in self.awaited(specs):
            if any(name in _keys_of(spec) for spec in specs.values()):
                wrong = next(key for key in self._by_behavior[name] if key not in _DETAILS)
                raise unknown_name("description", wrong, _DETAILS)
            if name == bare_name(name):
                error = unknown_name("behaviour", name, dict.fromkeys(bare_name(key) for key in specs if key))
                raise UnknownNameError(f"{error} For one that appears later, write '{name}?team=0'.")
        _require_keys(self._shared, specs.values())

    def on(self, behavior: str, spec: BehaviorSpec) -> BehaviorSpec:
        """`spec` with these labels. A team's own come before its behaviour's, and those before the shared."""
        own = [self._by_behavior.get(name, {}) for name in (behavior, bare_name(behavior))]
        layers = [*own, self._shared]

        def entry(*keys: str | int) -> Any:
            return next((layer[key] for layer in layers for key in keys if key in layer), None)

        sensors = spec.observation_specs
        names = {sensor.name for sensor in sensors}
        try:
            for layer in own:
                _require_keys(layer, [spec])
            return BehaviorSpec(
                [_sensor(sensor, index, entry(sensor.name, index)) for index, sensor in enumerate(sensors)],
                _actions(spec.action_spec, *(None if key in names else entry(key) for key in _ACTION_KEYS)),
            )
        except UsageError as error:
            raise type(error)(f"In {behavior}: {error}" if behavior else str(error)) from None


def labelled(spec: BehaviorSpec, labels: Labels | None = None, behavior: str = "") -> BehaviorSpec:
    """One behaviour's spec as a view shows it: with `labels`, and with the stacks that its names tell of."""
    labels = labels or Labels()
    labels.check_names({behavior: spec})
    return labels.on(behavior, spec)


def labelled_like(spec: BehaviorSpec, example: BehaviorSpec) -> BehaviorSpec:
    """`spec` with the labels of one that it fits. Where the example has none, its own stay."""
    sensors = [
        replace(ours, labels=theirs.labels, stack=theirs.stack, ray_angles=theirs.ray_angles)
        if theirs.labels or theirs.ray_angles or (theirs.stack > 1 and not (ours.labels or ours.ray_angles))
        else ours
        for ours, theirs in zip(spec.observation_specs, example.observation_specs, strict=True)
    ]
    acting = example.action_spec
    return BehaviorSpec(
        sensors, _actions(spec.action_spec, acting.labels or None, acting.option_labels or None)
    )


def _is_for_a_behavior(entry: object) -> bool:
    """A sensor may have its behaviour's name, so the entry itself has to tell."""
    return isinstance(entry, Mapping) and not entry.keys() <= set(_DETAILS)


def _keys_of(spec: BehaviorSpec) -> list[str | int]:
    sensors, actions = spec.observation_specs, spec.action_spec
    return [
        *(sensor.name for sensor in sensors),
        *range(len(sensors)),
        *[CONTINUOUS] * bool(actions.continuous_size),
        *[DISCRETE] * bool(actions.discrete_size),
    ]


def _require_keys(entries: Mapping[Any, Any], specs: Iterable[BehaviorSpec]) -> None:
    known = dict.fromkeys(key for spec in specs for key in _keys_of(spec))
    for key in entries:
        if key not in known:
            raise unknown_name("sensor", key, [str(choice) for choice in known if choice != ""])


def _copied(key: object, entry: Any) -> Any:
    if not isinstance(entry, Mapping):
        return _as_tuple(key, entry)
    for detail in entry.keys() - set(_DETAILS):
        raise unknown_name("description", detail, _DETAILS)
    return {
        detail: whole_number("stack", value) if detail == "stack" else _as_tuple(key, value)
        for detail, value in entry.items()
    }


def _as_tuple(key: object, given: Any) -> tuple[Any, ...]:
    if not _is_list(given):
        raise UsageError(f"The labels of {key!r} must be a list of names, not {given!r:.80}.")
    return tuple(tuple(item) if _is_list(item) else item for item in given)


def _is_list(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping | set | frozenset)


def _names(key: object, given: Any) -> tuple[str, ...]:
    if not _is_list(given) or any(map(_is_list, given)):
        raise UsageError(f"The labels of {key!r} must be a list of names, not {given!r:.80}.")
    return tuple(map(str, given))


def _sensor(sensor: ObservationSpec, index: int, entry: Any) -> ObservationSpec:
    changes = dict(entry) if isinstance(entry, Mapping) else {} if entry is None else {"labels": entry}
    title, size = sensor.name or index, sensor.shape[0 if sensor.is_image else -1] if sensor.shape else 1
    stacked = STACKED.match(sensor.name)
    described = sensor.labels or sensor.ray_angles or sensor.stack > 1  # then its `stack` was meant
    if stacked and size % int(stacked[1]) == 0 and not described:
        changes.setdefault("stack", int(stacked[1]))
    if not changes:
        return sensor
    frames = changes.get("stack", sensor.stack)
    if size % frames:
        raise UsageError(
            f"Sensor {title!r} has {counted(size, 'value')}, which is not {frames} equal frames."
        )
    if labels := changes.get("labels"):
        changes["labels"] = _names(title, labels)
        if sensor.is_image:
            raise UsageError(f"Sensor {title!r} is an image, and its pixels take no labels. Leave it out.")
        if len(labels) * frames != size:
            each = f" in each of its {frames} frames" * (frames > 1)
            may_be_a_stack = frames == 1 and size % len(labels) == 0
            hint = f" If it is a stack, say so: {{'labels': […], 'stack': {size // len(labels)}}}."
            raise UsageError(
                f"Sensor {title!r} has {counted(size // frames, 'value')}{each}, but was given "
                f"{counted(len(labels), 'label')}. Give one label for each value of a frame."
                + hint
                * may_be_a_stack
            )
    try:
        return replace(sensor, **changes)
    except UsageError:
        raise
    except (TypeError, ValueError):
        raise UsageError(f"The ray_angles of {title!r} must be numbers, in degrees.") from None


def _actions(spec: ActionSpec, continuous: Any, discrete: Any) -> ActionSpec:
    """Shared labels pass over a behaviour that has no actions of their kind."""
    if continuous is not None and spec.continuous_size:
        names = _names(CONTINUOUS, continuous)
        if len(names) != spec.continuous_size:
            raise UsageError(
                f"{CONTINUOUS} has {counted(spec.continuous_size, 'value')}, but was given "
                f"{counted(len(names), 'label')}. Give one label for each."
            )
        spec = replace(spec, labels=names)
    if discrete is not None and spec.discrete_size:
        nested = any(map(_is_list, discrete))  # a lone branch may leave out the outer list
        branches = tuple(_names(DISCRETE, branch) for branch in (discrete if nested else [discrete]))
        if (sizes := tuple(map(len, branches))) != spec.discrete_branches:
            raise UsageError(
                f"{DISCRETE} has branches of the sizes {list(spec.discrete_branches)}, but the labels have "
                f"{list(sizes)}. Give a list for each branch, with one label for each option."
            )
        spec = replace(spec, option_labels=branches)
    return spec
