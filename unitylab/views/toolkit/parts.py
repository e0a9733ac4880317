"""Pieces of HTML about agents, which plain displays and the inspector share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.agents import Agent
from unitylab.data.canvas import Canvas
from unitylab.data.columns import Array
from unitylab.data.game_errors import GameError
from unitylab.data.specs import ActionSpec, split_branches
from unitylab.data.steps import Steps
from unitylab.data.text import counted
from unitylab.views.toolkit.markup import Html, button, join, meter, muted, number, stack, status, table, tag
from unitylab.views.toolkit.pictures import to_svg


def picture(canvas: Canvas | None) -> Html:
    return Html("" if canvas is None else to_svg(canvas))


def game_errors(errors: Sequence[GameError]) -> Html:
    """Each opens on its stack trace."""
    return join(
        tag(
            "details.ul-note.ul-warning",
            tag("summary", f"The game logged: {error!r}"),
            tag("pre", error.trace),
        )
        for error in errors
    )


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


def pager(action: str, noun: str, at_first: bool, at_last: bool, place: str) -> Html:
    """Two buttons that send -1 and 1."""
    return tag(
        "span.ul-pager",
        button("‹", action, -1, "small", aria_label=f"Previous {noun}", aria_disabled=at_first),
        button("›", action, 1, "small", aria_label=f"Next {noun}", aria_disabled=at_last),
        muted(place),
    )


def progress_bar(title: str, done: float) -> Html:
    bar = tag("div", style=f"width:{100 * done:.1f}%")
    return tag("div.ul-progress", bar, role="progressbar", aria_label=title, aria_valuenow=round(100 * done))


def share(fraction: float) -> Html:
    """A bar that grows from the left."""
    return tag(
        "span.ul-meter.ul-share", tag("i", style=f"left:0;width:{100 * fraction:.0f}%"), aria_hidden=True
    )


def continuous_name(spec: ActionSpec, index: int) -> str:
    return spec.labels[index] if spec.labels else f"continuous {index}"


def option_name(spec: ActionSpec, branch: int, option: int) -> str:
    return f"{option}: {spec.option_labels[branch][option]}" if spec.option_labels else str(option)


def action(spec: ActionSpec, actions: ActionTuple, row: int) -> Html:
    rows: list[Sequence[object]] = [
        (continuous_name(spec, index), number(value, 3), meter(value))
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


def reward(terms: Mapping[str, float]) -> Html:
    limit = max(map(abs, terms.values()), default=0)
    rows: list[Sequence[object]] = [
        (name, number(value, 3), meter(value, limit)) for name, value in terms.items()
    ]
    if len(terms) != 1:
        rows.append((tag("b", "total"), tag("b", number(sum(terms.values()), 3)), ""))
    return table(("reward", "value", ""), rows, {1})
