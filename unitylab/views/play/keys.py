"""Which key does what."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array
from unitylab.data.errors import UsageError, unknown_name
from unitylab.data.samplers import is_finite_number
from unitylab.data.specs import ActionSpec, split_branches
from unitylab.data.value_names import option_title
from unitylab.views.toolkit import parts
from unitylab.views.toolkit.markup import Html, number, tag

# key → ("continuous", which, amount), ("discrete", branch, option), or an option's label
Keys = Mapping[str, tuple[str, int, float] | str]

_NAMES = {"left": "arrowleft", "right": "arrowright", "up": "arrowup", "down": "arrowdown", "space": " "}
_SYMBOLS = {"arrowleft": "←", "arrowright": "→", "arrowup": "↑", "arrowdown": "↓", " ": "space"}
_PAIRS = [("arrowleft", "arrowright"), ("arrowdown", "arrowup"), *zip("asqjkuzcb", "dwelioxvn", strict=True)]
_SPARE = "123456789qwertyuiopasdfghjklzxcvbnm"
# An option whose label has one of these words gets the first free key beside it.
_BY_WORD = {
    "left": ("arrowleft", "a"),
    "right": ("arrowright", "d"),
    "up": ("arrowup", "w"),
    "forward": ("arrowup", "w"),
    "down": ("arrowdown", "s"),
    "back": ("arrowdown", "s"),
    "backward": ("arrowdown", "s"),
}


class Binding(NamedTuple):
    kind: str
    place: int
    value: float


class Keyboard:
    """With no key down, continuous actions are 0 and each branch takes its first allowed option."""

    def __init__(self, spec: ActionSpec, keys: Keys | None) -> None:
        self._spec = spec
        chosen = _default_keys(spec) if keys is None else keys
        self.bindings = {
            _NAMES.get(key.lower(), key.lower()): self._checked(key, effect) for key, effect in chosen.items()
        }

    def action(self, down: list[str], forbidden: Array) -> ActionTuple:
        """One row. Within a branch, the key pressed last wins, unless its option is masked."""
        action, masks = self._spec.empty_action(1), split_branches(self._spec, forbidden)
        action.discrete[0] = [mask.argmin() for mask in masks]
        for kind, place, value in (self.bindings[key] for key in down if key in self.bindings):
            if kind == "continuous":
                action.continuous[0, place] += value
            elif not masks[place][int(value)]:
                action.discrete[0, place] = value
        np.clip(action.continuous, -1, 1, out=action.continuous)
        return action

    def to_html(self, down: Collection[str]) -> Html:
        rows = (
            tag(
                "div",
                tag("kbd" + ".ul-held" * (key in down), _SYMBOLS.get(key, key.upper())),
                " ",
                self._meaning(binding),
            )
            for key, binding in self.bindings.items()
        )
        return tag("div.ul-keys", *rows)

    def _meaning(self, binding: Binding) -> str:
        spec, (kind, place, value) = self._spec, binding
        if kind == "continuous":
            return f"{parts.continuous_name(spec, place)} {'+' * (value > 0)}{number(value)}"
        return (
            option_title(spec, place, int(value)) if spec.option_labels else f"branch {place}, option {value}"
        )

    def _checked(self, key: str, effect: object) -> Binding:
        spec = self._spec
        labels = {
            label: Binding("discrete", b, o)
            for b, names in enumerate(spec.option_labels)
            for o, label in enumerate(names)
        }
        match effect:
            case str():
                if effect not in labels:
                    raise unknown_name("option", effect, labels)
                if sum(names.count(effect) for names in spec.option_labels) > 1:
                    raise UsageError(
                        f"Several options are called {effect!r}. For the key {key!r}, write "
                        "('discrete', branch, option)."
                    )
                return labels[effect]
            case ("continuous", int(place), amount) if place in range(
                spec.continuous_size
            ) and is_finite_number(amount):
                return Binding("continuous", place, amount)  # type: ignore[arg-type]
            case ("discrete", int(place), int(option)) if place in range(
                spec.discrete_size
            ) and option in range(spec.discrete_branches[place]):
                return Binding("discrete", place, option)
        raise UsageError(
            f"The key {key!r} cannot do {effect!r}, as the actions are {spec}. Write ('continuous', which, "
            "amount), ('discrete', branch, option), or an option's label."
        )


def _default_keys(spec: ActionSpec) -> Keys:
    """As far as the keys go. Beyond that, the user has to choose."""
    keys: dict[str, tuple[str, int, float]] = {}
    for place, (less, more) in zip(range(spec.continuous_size), _PAIRS, strict=False):
        keys |= {less: ("continuous", place, -1), more: ("continuous", place, 1)}
    for branch, option, label in _options(spec):
        liked = [key for word in label.lower().split() for key in _BY_WORD.get(word, ())]
        free = next((key for key in (*liked, *_SPARE) if key not in keys), None)
        if free:
            keys[free] = ("discrete", branch, option)
    # So that standing still can be recorded while the game waits for a key.
    return keys | ({" ": ("discrete", 0, 0)} if spec.is_discrete() else {})


def _options(spec: ActionSpec) -> Iterator[tuple[int, int, str]]:
    for branch, size in enumerate(spec.discrete_branches):
        for option in range(1, size):
            yield branch, option, spec.option_labels[branch][option] if spec.option_labels else ""
