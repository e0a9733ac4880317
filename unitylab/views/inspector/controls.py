"""The inspector's forms: parameters for the next reset, and one agent's actions set by hand."""

from __future__ import annotations

import json

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array
from unitylab.data.errors import UsageError
from unitylab.data.samplers import Config
from unitylab.data.specs import ActionSpec, split_branches
from unitylab.views.toolkit import parts
from unitylab.views.toolkit.markup import Html, button, muted, number, tag


class Parameters:
    """What has been typed since the last reset."""

    def __init__(self) -> None:
        self.pending: dict[str, float] = {}

    def type_in(self, value: str) -> None:
        name, text = json.loads(value)
        if not name:  # the free field, for a game whose parameters cannot be listed
            name, _, text = (part.strip() for part in text.partition("="))
        if not text.strip():
            self.pending.pop(name, None)
            return
        try:
            self.pending[name] = float(text.replace("−", "-"))
        except ValueError:
            raise UsageError(f"{name} needs a number such as 9.81, with a point, not {text!r}.") from None

    def take(self) -> dict[str, float]:
        config, self.pending = self.pending, {}
        return config

    def to_html(self, current: Config) -> Html:
        def field(label: str, name: str, value: object, hint: object = None) -> Html:
            box = tag(
                "input", type="text", value=value, placeholder=hint, data_action="parameter", data_value=name
            )
            return tag("label", label, " ", box)

        fields = [
            field(name, name, f"{value:g}")
            if isinstance(value, float | int)
            else field(name, name, "", value)
            for name, value in {**current, **self.pending}.items()
        ]
        waiting = muted(" · press Reset to apply") if self.pending else ""
        form = tag("div.ul-row", *fields, field("another", "", "", "name = 1.5"))
        return tag("details", tag("summary", "Parameters for the next reset", waiting), form)


def set_action(actions: ActionTuple, value: str) -> None:
    """Apply what a control of `hand_controls` sent."""
    match json.loads(value):
        case [str(index), amount]:
            actions.continuous[0, int(index)] = float(amount)
        case [branch, option]:
            actions.discrete[0, branch] = option


def hand_controls(spec: ActionSpec, actions: ActionTuple, forbidden: Array) -> Html:
    sliders = [
        tag(
            "label",
            parts.continuous_name(spec, index),
            " ",
            tag(
                "input",
                type="range",
                min=-1,
                max=1,
                step=0.05,
                value=f"{value:.2f}",
                data_action="steer",
                data_value=index,
            ),
            " ",
            tag("span.ul-amount", number(value, 2)),
        )
        for index, value in enumerate(actions.continuous[0].tolist())
    ]
    branches = [
        tag(
            "div.ul-row",
            *(
                button(
                    parts.option_name(spec, branch, option),
                    "steer",
                    json.dumps([branch, option]),
                    "small",
                    aria_current=bool(actions.discrete[0, branch] == option),
                    aria_disabled=masked,
                )
                for option, masked in enumerate(options.tolist())
            ),
            role="group",
            aria_label=f"Branch {branch}",
        )
        for branch, options in enumerate(split_branches(spec, forbidden))
    ]
    return tag("div.ul-note.ul-stack", tag("div.ul-row", *sliders) if sliders else "", *branches)
