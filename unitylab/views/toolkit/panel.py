"""The one widget: named regions of HTML written in Python, whose buttons call back."""

from __future__ import annotations

import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import anywidget
import traitlets

from unitylab.data.errors import UnityLabError
from unitylab.views.toolkit.markup import VIEW_CLASSES, Html, asset, join, stylesheet, tag


class Panel(anywidget.AnyWidget):
    """`frame` lays out the regions, `render` fills them, and `actions` answer `markup.button`s.

    Jupyter hides what goes wrong in a callback, so errors and warnings go to the region "problems".
    """

    _esm = asset("toolkit/panel.js")
    _css = stylesheet()
    frame = traitlets.Unicode().tag(sync=True)
    regions = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        frame: Html,
        render: Callable[[], Mapping[str, Html]],
        actions: Mapping[str, Callable[[str], object]],
        standing_problems: Callable[[], Iterable[str | BaseException]] = tuple,
    ) -> None:
        super().__init__(frame=f'<div class="{VIEW_CLASSES}">{frame}</div>')
        self._render, self._actions = render, actions
        self._standing_problems = standing_problems
        self._problems: list[str] = []  # of the last press
        self.on_msg(Panel._receive)
        self.refresh()

    def press(self, action: str, value: str = "") -> None:
        """Do what a button does, then redraw."""
        with warnings.catch_warnings(record=True) as warned:
            try:
                self._actions[action](value)
                problems = []
            except Exception as error:
                problems = [_describe(error)]
        self._problems = [*problems, *(str(warning.message) for warning in warned)]
        self.refresh()

    def refresh(self) -> None:
        problems = [*self._problems, *map(_describe, self._standing_problems())]
        try:
            regions = dict(self._render())
        except Exception as error:
            # Better an empty view than an old one. The buttons stay, as they may be the way out.
            regions = {"controls": self.regions.get("controls", Html())}
            problems.append(_describe(error))
        notes = (tag("p.ul-note.ul-warning", problem, role="alert") for problem in dict.fromkeys(problems))
        self.regions = {**regions, "problems": join(notes)}

    def _receive(self, message: dict[str, Any], buffers: object) -> None:
        self.press(message["action"], message["value"])


def _describe(error: str | BaseException) -> str:
    if isinstance(error, str | UnityLabError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error}\nin {place.name}, line {place.lineno}: {place.line}"
