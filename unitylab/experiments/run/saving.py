"""Writing a run's checkpoints, and putting them in the place of an earlier run's."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path

from unitylab.experiments.run.reports import Reporter
from unitylab.experiments.run.results import RunFolder, copy, delete


class Saver:
    """With `replaces`, the folder holds an earlier run, which stays whole until this one first saves.

    `in_use` gives the files that must stay even then.
    """

    def __init__(
        self, folder: RunFolder, configuration: str, replaces: bool, in_use: Callable[[], Iterable[Path]]
    ) -> None:
        self._folder, self._configuration, self._in_use = folder, configuration, in_use
        self._forced = self.earlier_run_stands = replaces
        self.reporters: list[Reporter] = []
        self._saved: set[str] = set()
        folder.sweep_up()
        if not replaces:
            folder.start(configuration)

    def events_folder(self, name: str) -> Path:
        """A new event file beside the earlier run's would hide that run's curves."""
        return (self._folder.waiting_events if self.earlier_run_stands else self._folder.path) / name

    def is_worth_saving(self) -> bool:
        """A run that stops before it has learned anything is no replacement for an earlier one."""
        return (
            not self.earlier_run_stands
            or any(one.model.history for one in self.reporters)
            or {one.model.steps >= one.settings.max_steps for one in self.reporters} == {True}
        )

    def save(self, due: list[Reporter]) -> list[str]:
        """Returns what to say of the files that could not be replaced."""
        problems: list[str] = []

        def save_one(one: Reporter) -> None:
            problems.extend(self._folder.save_checkpoint(one.name, one.model, one.settings.keep_checkpoints))
            if self._forced and one.name not in self._saved:
                self._replace_behavior(one)
            self._saved.add(one.name)

        # The first time it is all of them, so that the folder never holds half of each run.
        with contextlib.ExitStack() as saving:  # each is tried, even if another fails
            for reporter in self.reporters if self.earlier_run_stands else due:
                saving.callback(save_one, reporter)
        if self.earlier_run_stands:
            self.earlier_run_stands = False
            new = [file for name in self._saved for file in self._folder.files_of(name)]
            self._folder.clear(spare=[*new, *self._in_use()])
            self._folder.sweep_up()
            self._folder.start(self._configuration)
        return problems

    def _replace_behavior(self, reporter: Reporter) -> None:
        name, log = reporter.name, reporter.log
        events = (self._folder.path / name / log.file.name).absolute()
        if log.file != events:
            copy(log.file, events)  # Windows cannot move a file that TensorBoard is reading
            log.file = events
        new = [events, *self._folder.latest(name), *self._folder.numbered(name, reporter.model.steps)]
        delete(self._folder.files_of(name), spare=new)
