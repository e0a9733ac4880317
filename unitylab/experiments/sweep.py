"""`ul.sweep`: one function, run for every seed and setting, in parallel."""

from __future__ import annotations

import contextlib
import inspect
import itertools
import numbers
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from unitylab._display import progress
from unitylab.data.errors import UsageError, warn, whole_number
from unitylab.experiments import workers_local, workers_ray
from unitylab.experiments.sweep_identity import fingerprint, pickled
from unitylab.experiments.sweep_results import Run, Sweep, labels_of
from unitylab.experiments.sweep_store import Shelf
from unitylab.experiments.workers import Task, inside_a_run

DEFAULT_FOLDER = "results/sweeps"
MOST_RUNS = 10_000

Setting = dict[str, Any]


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
    `address`. Finished runs are kept in `folder` (by default results/sweeps), and are repeated only when the
    function, or something that it reads, has changed. A failed run is reported, and the others go on.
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
    all_seeds, all_settings = _seeds(seeds), _settings(settings)
    _check_size(len(all_seeds) * len(all_settings))
    _check_call(fn, all_settings)
    root = Path(DEFAULT_FOLDER if folder is None else folder).expanduser().resolve()
    labels, places = labels_of(all_settings), _places(fn, all_settings)

    plan = [(index, seed) for index in range(len(all_settings)) for seed in all_seeds]
    shelves = [Shelf(root / places[index], seed, all_settings[index], labels[index]) for index, seed in plan]
    file_hashes: dict[str, str | None] = {}
    runs = [shelf.find(file_hashes) for shelf in shelves]
    if not all(runs):
        function, arguments = pickled(fn), [pickled(setting) for setting in all_settings]
        tasks = {
            number: Task(function, arguments[index], seed, shelves[number].prepare())
            for number, (index, seed) in enumerate(plan)
            if runs[number] is None
        }
        _perform(tasks, shelves, runs, workers, address)
    result = Sweep(run for run in runs if run)
    if failed := [run for run in result if run.error]:
        warn(
            f"{len(failed):,} of {len(result):,} runs failed, and the same call will try them again. "
            f"The first was {failed[0].name}:\n{failed[0].traceback or failed[0].error}"
        )
    return result


def _perform(
    tasks: dict[int, Task],
    shelves: list[Shelf],
    runs: list[Run | None],
    workers: int | None,
    address: str | None,
) -> None:
    """Fills the gaps in `runs`. Each is on disk as soon as it ends, so an interruption loses none."""
    batches = (
        workers_ray.perform(tasks, workers, address) if address else workers_local.perform(tasks, workers)
    )
    done, warnings = len(runs) - len(tasks), []
    with progress("Sweep", len(runs), "runs") as bar, contextlib.closing(batches):
        for batch in batches:
            for number, outcome in batch.items():
                runs[number] = shelves[number].keep(outcome)
                warnings += outcome.warnings
            done += len(batch)
            bar.update(done)
    for message in dict.fromkeys(warnings):
        warn(f"In a run of the sweep: {message}")


def _seeds(seeds: Any) -> list[int]:
    if isinstance(seeds, numbers.Number | str) or not isinstance(seeds, Iterable):
        seeds = range(whole_number("seeds", seeds))
    chosen = [whole_number("A seed", seed, 0) for seed in itertools.islice(seeds, MOST_RUNS + 1)]
    if not chosen or len(set(chosen)) < len(chosen):
        raise UsageError(f"seeds must be a count, or some seeds that all differ, not {chosen!r:.80}.")
    return chosen


def _settings(settings: Any) -> list[Setting]:
    if settings is None:
        return [{}]
    if isinstance(settings, Mapping):
        for name, values in settings.items():
            if not isinstance(values, list | tuple | range | np.ndarray) or not len(values):
                raise UsageError(
                    f"settings[{name!r}] must be a list of the values to try, not {values!r:.80}. "
                    "Put a single value in a list of one."
                )
        grid = [values.tolist() if isinstance(values, np.ndarray) else values for values in settings.values()]
        _check_size(max(map(len, grid), default=1))
        names = list(settings)
        settings = (dict(zip(names, values, strict=True)) for values in itertools.product(*grid))
    listed = list(itertools.islice(settings, MOST_RUNS + 1)) if isinstance(settings, Iterable) else []
    if not listed or not all(isinstance(setting, Mapping) for setting in listed):
        raise UsageError(
            'settings must be a dict of lists, such as {"beta": [0.01, 0.1]}, or a list of dicts, '
            f"not {settings!r:.80}."
        )
    return [dict(setting) for setting in listed]


def _check_size(runs: int) -> None:
    if runs > MOST_RUNS:
        raise UsageError(f"A sweep takes at most {MOST_RUNS:,} runs. Use fewer seeds or settings.")


def _check_call(fn: Any, settings: list[Setting]) -> None:
    """A misspelt name should not cost a process for every run."""
    if not callable(fn) or hasattr(fn, "history"):
        raise UsageError(
            "Give ul.sweep a function that takes seed=, opens an environment, trains a model and returns it, "
            f"not {fn!r:.80}."
        )
    signature = inspect.signature(fn, follow_wrapped=False)
    for setting in settings:
        if "seed" in setting:
            raise UsageError("seed cannot be a setting. List the seeds in seeds=[…].")
        try:
            signature.bind(seed=0, **setting)
        except TypeError as error:
            call = ", ".join(f"{name}=…" for name in ("seed", *setting))
            raise UsageError(
                f"{_name_of(fn)}({call}) cannot be called: {error}. Give it a parameter for the seed and one "
                "for each setting."
            ) from None


def _places(fn: Any, settings: list[Setting]) -> list[str]:
    """A folder name for each setting, which changes with anything that the function is known to depend on."""
    code, title = fingerprint({_name_of(fn): fn}), _name_of(fn)
    places = [f"{title}-{code[:12]}/{fingerprint(dict(sorted(one.items())))[:12]}" for one in settings]
    if len(set(places)) < len(places):
        twice = next(one for one, place in zip(settings, places, strict=True) if places.count(place) > 1)
        raise UsageError(f"The setting {twice!r:.200} occurs twice. For more runs of it, add seeds.")
    return places


def _name_of(fn: Any) -> str:
    fn = getattr(fn, "func", fn)  # a functools.partial
    return re.sub(r"\W", "", getattr(fn, "__name__", type(fn).__name__))[:40]
