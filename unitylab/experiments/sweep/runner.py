"""`ul.sweep`: finds which runs are needed, hands them to workers, and keeps what comes back."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from unitylab._display import in_notebook, progress
from unitylab.data.errors import UsageError, warn, whole_number
from unitylab.data.text import counted, printable
from unitylab.experiments.sweep import folders, workers_local, workers_ray
from unitylab.experiments.sweep.arguments import (
    check_call,
    check_size,
    checked_seeds,
    checked_settings,
    name_of,
)
from unitylab.experiments.sweep.keys import keys_of
from unitylab.experiments.sweep.pickling import pickled
from unitylab.experiments.sweep.results import Run, Sweep
from unitylab.experiments.sweep.store import Plan, RunStore
from unitylab.experiments.sweep.workers import Task, inside_a_run


def sweep(
    fn: Callable[..., Any],
    *,
    seeds: int | Iterable[int] = 3,
    settings: Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]] | None = None,
    workers: int | None = None,
    address: str | None = None,
    folder: str | os.PathLike[str] | None = None,
) -> Sweep:
    """Call `fn(seed=…, **setting)` for every seed and setting. It returns a model or a `History`.

    `seeds` is a count or the seeds. `settings` is a dict of lists, for every combination, or a list of dicts.
    Each run has a process of its own, `workers` at a time: on this machine, or on the Ray cluster at
    `address`. A failed run is reported, and the others go on. Every call runs everything, into a new folder
    in results/sweeps, unless you name a `folder` to go on with. A finished run there with the same setting
    and seed is then reused, whatever else has changed.
    """
    if inside_a_run():
        raise UsageError(
            "A run of a sweep started a sweep of its own. If a module calls ul.sweep as it is imported, "
            'move that call under `if __name__ == "__main__":`.'
        )
    if address is not None and not (isinstance(address, str) and address):
        raise UsageError(f'address must be that of a Ray cluster, such as "127.0.0.1:6379", not {address!r}.')
    if address == "local":  # to Ray, a request to start a cluster
        raise UsageError("To run on this machine, leave out address=.")
    workers = None if workers is None else whole_number("workers", workers)
    if not isinstance(folder, str | os.PathLike | None):
        raise UsageError(f"folder must be a path, such as runs.folder, not {folder!r:.80}.")
    all_seeds, all_settings = checked_seeds(seeds), checked_settings(settings)
    check_size(len(all_seeds) * len(all_settings))
    check_call(fn, all_settings)
    function, arguments = pickled(fn), [pickled(setting) for setting in all_settings]
    plan = Plan(name_of(fn), all_settings, keys_of(all_settings), all_seeds)

    store = _open_store(folder, plan)
    how_to_go_on = f"call ul.sweep again with folder={folders.shown(store.folder)!r}"
    runs = [store.find(index, seed) for index, seed in plan.runs]
    # A finished sweep is only read, so it opens from a disk that cannot be written.
    with contextlib.nullcontext() if all(runs) else folders.locked(store.folder):
        # Another call may have finished some before it let go of the folder.
        runs = [run or store.find(*place) for run, place in zip(runs, plan.runs, strict=True)]
        _tell_what_is_reused(store, runs)
        tasks = {
            number: Task(function, arguments[index], seed, store.prepare(index, seed))
            for number, (index, seed) in enumerate(plan.runs)
            if runs[number] is None
        }
        try:
            if tasks:
                _perform(tasks, store, runs, workers, address)
        except KeyboardInterrupt as interrupt:
            finished = sum(bool(run and not run.error) for run in runs)
            interrupt.args = (f"{finished:,} of {len(runs):,} runs are kept. For the rest, {how_to_go_on}.",)
            raise
    result = Sweep((run for run in runs if run), store.folder)
    if failed := [run for run in result if run.error]:
        warn(
            f"{len(failed):,} of {len(result):,} runs failed. To try only those, {how_to_go_on}. "
            f"The first was {failed[0].name}:\n{failed[0].traceback or failed[0].error}"
        )
    return result


def _open_store(folder: str | os.PathLike[str] | None, plan: Plan) -> RunStore:
    """Says where the runs go before any starts, since a kernel that dies cannot say so afterwards."""
    if folder is None:
        made = folders.make_numbered(Path(folders.DEFAULT).resolve(), plan.function)
        _say(
            f"Keeping the runs in a new folder. To go on with it later, give folder={folders.shown(made)!r}."
        )
        return RunStore(made, plan)
    named = Path(folder).expanduser().resolve()
    if not named.exists():
        _say(f"There is no folder {folders.shown(named)} yet, so every run is new.")
    chosen = folders.choose(named, plan)
    if chosen != named:
        _say(f"{folders.shown(named)} has a folder for each sweep. Using {chosen.name} for {plan.function}.")
    return RunStore(chosen, plan)


def _tell_what_is_reused(store: RunStore, runs: list[Run | None]) -> None:
    if not store.holds_runs():
        return
    place, function = folders.shown(store.folder), store.plan.function
    _say(f"Reused {sum(map(bool, runs)):,} of {counted(len(runs), 'run')} from {place}.")
    if store.matched_by_words:
        _say(
            f"For {counted(len(store.matched_by_words), 'setting')}, unitylab 0.1.0 left only a "
            f"short description to go by, such as: {store.matched_by_words[0]}"
        )
    if others := sorted(store.functions - {function}):
        warn(
            f"Runs reused from {place} were made by {' and '.join(others)}, not by {function}. "
            f"To run {function} itself, give it a folder of its own, or leave out folder=."
        )


def _say(line: str) -> None:
    # A notebook paints stderr like an error; a script's stdout may be another program's input.
    print(printable(line), file=sys.stdout if in_notebook() else sys.stderr, flush=True)


def _perform(
    tasks: dict[int, Task], store: RunStore, runs: list[Run | None], workers: int | None, address: str | None
) -> None:
    """Fills the gaps in `runs`. Each is on disk as soon as it ends, so an interruption loses none."""
    batches = (
        workers_ray.perform(tasks, workers, address) if address else workers_local.perform(tasks, workers)
    )
    done, warnings = len(runs) - len(tasks), []
    with progress("Sweep", len(runs), "runs") as bar, contextlib.closing(batches):
        for batch in batches:
            for number, outcome in batch.items():
                runs[number] = store.keep(*store.plan.runs[number], outcome)
                warnings += outcome.warnings
            done += len(batch)
            bar.update(done)
    for message in dict.fromkeys(warnings):
        warn(f"In a run of the sweep: {message}")
