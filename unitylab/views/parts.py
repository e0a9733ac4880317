"""Pieces of HTML about agents, which plain displays and the inspector share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from PIL import Image

from unitylab.data.actions import ActionTuple
from unitylab.data.agents import Agent
from unitylab.data.canvas import Canvas
from unitylab.data.columns import Array, as_float
from unitylab.data.specs import ActionSpec, ObservationSpec, split_branches
from unitylab.data.steps import Steps
from unitylab.data.text import counted
from unitylab.views.markup import Html, join, meter, muted, number, stack, status, table, tag
from unitylab.views.pictures import to_png, to_svg

_MOST_VALUES = 40
_MOST_FRAMES = 8


def picture(canvas: Canvas | None) -> Html:
    return Html("" if canvas is None else to_svg(canvas))


def more(total: int, shown: int, noun: str) -> Html:
    """Owns up to whatever a table leaves out."""
    return tag("p.ul-muted", f"… and {counted(total - shown, f'more {noun}')}") if total > shown else Html()


def explanation(sentences: Sequence[str], behavior: str = "") -> Html:
    summary, *reasons = sentences
    title = tag("b", f"{behavior}, {summary}" if behavior else summary)
    return tag("div.ul-note", tag("p", title), *(tag("p", reason) for reason in reasons))


def explanations(steps: Steps) -> Html:
    return stack(*(explanation(part.explain(), key if len(steps) > 1 else "") for key, part in steps.items()))


def agent_table(
    agents: Sequence[Agent], with_behavior: bool, name: Callable[[Agent], object] = lambda a: a.agent_id
) -> Html:
    """`name` makes the cell that identifies an agent."""
    header = ["behaviour", "agent", "status", "episode", "step", "return so far", "last return"]
    rows = [
        [
            a.behavior,
            name(a),
            _status(a),
            a.episode,
            a.step,
            number(a.return_so_far, 2),
            number(a.last_return, 2),
        ]
        for a in agents
    ]
    first = 0 if with_behavior else 1
    return table(header[first:], [row[first:] for row in rows], range(3 - first, 7))


def _status(agent: Agent) -> Html:
    if agent.status == "deciding" and agent.just_ended:
        return join([status(agent.just_ended), muted(" then "), status("deciding")])
    return status(agent.status)


def sensor(spec: ObservationSpec, values: Array, index: int) -> Html:
    """One agent's reading of one sensor."""
    name = spec.name or f"sensor {index}"
    if spec.is_image and values.size:
        images = _images(values, spec.stack)
        shown = (
            tag("img.ul-sensor", src=f"data:image/png;base64,{to_png(image)}", alt=f"What {name} sees")
            for image in images[:_MOST_FRAMES]
        )
        caption = muted(f"{name} ({'×'.join(map(str, spec.shape))})")
        return stack(caption, tag("div.ul-row", *shown), more(len(images), _MOST_FRAMES, "image"))
    flat = values.ravel()
    limit = max(1.0, float(np.abs(flat).max(initial=0)))
    rows = [
        (_label(spec, position), number(value, 3), meter(value, limit))
        for position, value in enumerate(flat[:_MOST_VALUES].tolist())
    ]
    return stack(table((name, "value", ""), rows, {1}), more(len(flat), _MOST_VALUES, "value"))


def _label(spec: ObservationSpec, position: int) -> str:
    row, column = divmod(position, spec.shape[-1])
    if not spec.labels:
        return str(position) if len(spec.shape) == 1 else f"{row}, {column}"
    frame, column = divmod(column, len(spec.labels))
    age = spec.stack - 1 - frame
    label = spec.labels[column] + (f" (t−{age})" if age else "")
    return label if len(spec.shape) == 1 else f"{row}, {label}"


def _images(values: Array, frames: int) -> list[Image.Image]:
    """Colour where a frame has three channels; otherwise each channel in grey."""
    pixels = (as_float(values).clip(0, 1) * 255).round().astype(np.uint8)
    if len(pixels) in (3, 3 * frames):
        return [Image.fromarray(frame.transpose(1, 2, 0)) for frame in np.split(pixels, len(pixels) // 3)]
    return [Image.fromarray(channel) for channel in pixels]


def option_name(spec: ActionSpec, branch: int, option: int) -> str:
    return f"{option}: {spec.option_labels[branch][option]}" if spec.option_labels else str(option)


def action(spec: ActionSpec, actions: ActionTuple, row: int) -> Html:
    rows: list[Sequence[object]] = [
        (spec.labels[index] if spec.labels else f"continuous {index}", number(value, 3), meter(value))
        for index, value in enumerate(actions.continuous[row].tolist())
    ]
    rows += [
        (f"branch {branch}", option_name(spec, branch, option), "")
        for branch, option in enumerate(actions.discrete[row].tolist())
    ]
    return table(("action", "value", ""), rows, {1})


def mask(spec: ActionSpec, forbidden: Array) -> Html:
    """The options that one agent may not choose now."""
    return join(
        tag("p.ul-muted", f"Masked in branch {branch}: {', '.join(names)}")
        for branch, options in enumerate(split_branches(spec, forbidden))
        if (names := [option_name(spec, branch, option) for option in np.flatnonzero(options).tolist()])
    )


def reward(terms: Mapping[str, float], title: str = "reward") -> Html:
    limit = max(map(abs, terms.values()), default=0)
    rows: list[Sequence[object]] = [
        (name, number(value, 3), meter(value, limit)) for name, value in terms.items()
    ]
    if len(terms) != 1:
        rows.append((tag("b", "total"), tag("b", number(sum(terms.values()), 3)), ""))
    return table((title, "value", ""), rows, {1})
