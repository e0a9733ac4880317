"""What the interactive views share: a widget, a picture in its place, and a background task."""

from __future__ import annotations

import abc
import contextlib
import time
import weakref
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from PIL import Image

from unitylab._display import in_notebook
from unitylab.envs.jobs import Job
from unitylab.envs.stepper import Stepper
from unitylab.envs.tasks import Task
from unitylab.views.toolkit.markup import Html
from unitylab.views.toolkit.stills import Bundle, bundle

if TYPE_CHECKING:
    from unitylab.views.toolkit.panel import Panel

Actions = Mapping[str, Callable[[str], object]]
_FRAME_SECONDS = 1 / 30
_views: weakref.WeakSet[View] = weakref.WeakSet()  # those that have a widget


class View(abc.ABC):
    """A subclass gives a `layout` of named regions, their HTML, its controls' handlers, and a still."""

    layout: Html

    def __init__(self) -> None:
        self.task: Task | None = None
        self._cell = _current_cell()
        self._next_redraw = 0.0

    @abc.abstractmethod
    def regions(self) -> dict[str, Html]: ...

    @abc.abstractmethod
    def handlers(self) -> Actions: ...

    @abc.abstractmethod
    def still(self) -> Image.Image:
        """What a reader without a kernel sees."""

    def after_cell(self) -> None:  # noqa: B027
        """Another cell may have changed what is shown."""

    def _repr_mimebundle_(self, **options: object) -> Bundle | None:
        self.panel.refresh()
        widget = self.panel._repr_mimebundle_()
        assert widget is not None
        data, metadata = bundle(self.still(), repr(self))
        return {**widget[0], **data}, {**widget[1], **metadata}

    @cached_property
    def panel(self) -> Panel:
        from unitylab.views.toolkit.panel import Panel  # a terminal has no use for the widget libraries

        if in_notebook():
            _follow_cells()
        _views.add(self)
        return Panel(self.layout, self.regions, self.handlers(), self._task_problems)

    @property
    def is_running(self) -> bool:
        return self.task is not None and self.task.state == "running"

    def launch(self, job: Job[Any], stepper: Stepper | None) -> None:
        task = Task(job, stepper, self._task_changed)
        earlier, self.task = self.task, task
        try:
            task.start()
        except BaseException:
            self.task = earlier
            raise

    def _task_changed(self) -> None:
        self.panel.refresh()

    def _task_problems(self) -> list[str | BaseException]:
        task = self.task
        return [] if task is None else [*task.warnings, *filter(None, [task.error])]

    def redraw_if_due(self, period: float, share: float) -> None:
        """At most once in `period` seconds, and for at most `share` of the time."""
        before = time.monotonic()
        if before >= self._next_redraw:
            self.panel.refresh()
            self._next_redraw = before + max(period, (time.monotonic() - before) / share)


class RunView(View):
    """Shows itself when its task starts, and leaves a plain picture when that ends."""

    _handle: Any = None
    _shown_at: int | None = None

    @property
    def state(self) -> str:
        """One of running, paused, finished, stopped and failed."""
        return self.task.state if self.task else "finished"

    @property
    def error(self) -> BaseException | None:
        """What it failed with, if it did."""
        return self.task.error if self.task else None

    def pause(self) -> None:
        if self.task:
            self.task.pause()

    def resume(self) -> None:
        if self.task:
            self.task.resume()

    def stop(self) -> None:
        if self.task:
            self.task.stop()

    def launch_and_show(self, job: Job[Any], stepper: Stepper | None) -> None:
        self.launch(job, stepper)
        if in_notebook():
            self._show()

    def animated(self, job: Job[None]) -> Job[None]:
        """The same job, with the view redrawn thirty times a second while it runs."""
        due = time.monotonic()
        with contextlib.closing(job):
            for wait in job:
                yield min(wait, max(0.0, due - time.monotonic()))
                if (now := time.monotonic()) >= due:
                    due = max(due + _FRAME_SECONDS, now)
                    self.panel.refresh()

    def status_text(self) -> str:
        reason = self.task.reason if self.task else ""
        return f"{self.state}: {reason}" if reason else self.state

    def _task_changed(self) -> None:
        super()._task_changed()
        if self._handle and self.task and self.task.ended:
            data, metadata = self._final_bundle()
            self._handle.update(data, metadata=metadata, raw=True)

    def _final_bundle(self) -> Bundle:
        # One that failed or warned keeps its widget, which is where that is shown.
        if self.task and self.task.ended and not self._task_problems():
            return bundle(self.still(), repr(self))
        shown = View._repr_mimebundle_(self)
        assert shown is not None
        return shown

    def _show(self) -> None:
        from IPython.display import display

        data, metadata = self._final_bundle()
        self._handle = display(data, metadata=metadata, raw=True, display_id=True)
        self._shown_at = _shell().execution_count

    def _ipython_display_(self) -> None:
        if self._shown_at != _shell().execution_count:  # as a cell's last value, it is there already
            self._show()


def _shell() -> Any:
    from IPython.core.getipython import get_ipython

    return get_ipython()


def _current_cell() -> str | None:
    """The id that the notebook gave the running cell."""
    return _shell().get_parent().get("metadata", {}).get("cellId") if in_notebook() else None


def _follow_cells() -> None:
    events = _shell().events
    if _before_cell not in events.callbacks["pre_run_cell"]:
        events.register("pre_run_cell", _before_cell)
        events.register("post_run_cell", _after_cell)


def _before_cell(info: object) -> None:
    cell = _current_cell()
    for view in list(_views):
        if cell is not None and view._cell == cell:
            _views.discard(view)  # its output is gone
            if view.task:
                view.task.stop("its cell was run again")


def _after_cell(result: object) -> None:
    for view in list(_views):
        view.after_cell()
