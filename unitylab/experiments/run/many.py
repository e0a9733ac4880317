"""`--num-runs`: one configuration under several seeds, as a sweep."""

from __future__ import annotations

import contextlib
import functools
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

from unitylab.data.errors import TrainingError, UsageError
from unitylab.data.history import History
from unitylab.experiments.config.schema import Config
from unitylab.experiments.run.console import say
from unitylab.experiments.run.results import RunFolder
from unitylab.experiments.run.runner import Run
from unitylab.experiments.sweep import MOST_RUNS, sweep

_POLL_SECONDS = 0.2


def learn_many(config: Config, port: int | None, count: int, address: str | None) -> None:
    """Run number i has the run id `<run_id>-<i>` and the seed `seed + i`."""
    if not 1 <= count <= MOST_RUNS:
        raise UsageError(f"--num-runs goes from 1 to {MOST_RUNS:,}, not {count:,}.")
    if (config.env_settings.env_path or "editor").lower() == "editor":
        raise UsageError("Several runs cannot share the Editor. Give --env a build or a scene.")
    if config.checkpoint_settings.inference:
        raise UsageError("--inference plays one run. Leave --num-runs out, and give that run's --run-id.")
    first = config.env_settings.seed
    seeds = range(first, first + count)
    folders = []
    for seed in seeds:  # every one is checked before any starts
        checked = _run_for(config, port, seed)
        checked.origins.load()
        folders.append(checked.folder.path)
    say(f"Training {count:,} runs. To follow them: tensorboard --logdir {folders[0].parent}")

    # The result folders are the record, so the sweep keeps none of its own.
    with tempfile.TemporaryDirectory(prefix="unitylab-learn-") as scratch:
        stop = None if address else Path(scratch, "stop")
        with _asking_runs_to_stop(stop):
            one = functools.partial(_learn_one, config.model_dump(mode="json"), port, stop)
            runs = sweep(one, seeds=seeds, address=address, folder=scratch)
        for folder, run in zip(folders, runs, strict=True):
            say(f"{folder}: seed {run.seed}, {_outcome(run.history, run.error)}")
        if stop and stop.exists():
            raise KeyboardInterrupt
    if failed := sum(bool(run.error) for run in runs):
        raise TrainingError(f"{failed:,} of {count:,} runs failed. The others are complete.")


def _run_for(config: Config, port: int | None, seed: int) -> Run:
    number, start = seed - config.env_settings.seed, config.checkpoint_settings
    own = {"run_id": f"{start.run_id}-{number}"}
    config = config.overridden({"env_settings": {"seed": seed}, "checkpoint_settings": own})
    if start.resume and number and not RunFolder(start.results_dir, own["run_id"]).is_used():
        config = config.overridden({"checkpoint_settings": {"resume": False}})  # it had not begun
    return Run(config, port and port + number * config.env_settings.num_envs)


def _learn_one(settings: dict[str, object], port: int | None, stop: Path | None, seed: int) -> History:
    """What a worker does. With several behaviours, it returns the first one's history."""
    if stop and stop.exists():
        return History()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the checks have already had their say
        run = _run_for(Config().overridden(settings), port, seed)
    if stop:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=_interrupt_on, args=[stop], daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt):
        run.perform()
    if stop:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    return next((model.history for model in run.models.values()), History())


def _interrupt_on(stop: Path) -> None:
    while not stop.exists():
        time.sleep(_POLL_SECONDS)
    signal.raise_signal(signal.SIGINT)


@contextlib.contextmanager
def _asking_runs_to_stop(stop: Path | None) -> Iterator[None]:
    """An interrupted sweep kills its workers. So the first Ctrl-C only leaves them a file, and they save."""
    if stop is None:
        yield
        return

    def ask(*_: object) -> None:
        if stop.exists():
            raise KeyboardInterrupt
        stop.touch()

    before = signal.signal(signal.SIGINT, ask)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _outcome(history: History | None, error: str | None) -> str:
    if error:
        return f"failed: {' '.join(error.split())}"
    if not history:
        return "no update yet"
    return (
        f"last update at step {history.latest('steps'):,.0f}, mean return {history.latest('mean_return'):.3f}"
    )
