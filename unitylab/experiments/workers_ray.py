"""Runs as tasks on a Ray cluster. Results travel back, so the machines need no shared disk."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from unitylab.data.errors import UsageError
from unitylab.data.extras import import_extra
from unitylab.experiments.workers import POLL_SECONDS, WORKER_VARIABLES, Outcome, Task, perform_one

_RETRIES = 2  # after a worker or its machine is lost; an exception is not retried


def perform(
    tasks: Mapping[int, Task], workers: int | None, address: str
) -> Generator[dict[int, Outcome], None, None]:
    """Yields, many times a second, whatever has ended since. Closing it cancels the rest."""
    ray = import_extra("ray", "A sweep with an address")
    with _connection(ray, address):
        remote = ray.remote(
            num_cpus=1, max_calls=1, max_retries=_RETRIES, runtime_env={"env_vars": WORKER_VARIABLES}
        )(_perform_remotely)
        # A function may carry large demonstrations, so it is sent once.
        stored = {
            data: ray.put(data) for data in {d for t in tasks.values() for d in (t.function, t.setting)}
        }
        waiting = deque(tasks)
        running: dict[Any, int] = {}
        try:
            while waiting or running:
                while waiting and len(running) < (workers or len(tasks)):
                    task = tasks[number := waiting.popleft()]
                    running[remote.remote(stored[task.function], stored[task.setting], task.seed)] = number
                ready, _ = ray.wait(list(running), timeout=POLL_SECONDS)
                yield {running.pop(reference): _outcome(ray, reference) for reference in ready}
        finally:
            for reference in running:
                ray.cancel(reference, force=True)


def _perform_remotely(function: bytes, setting: bytes, seed: int) -> Outcome:
    return perform_one(Task(function, setting, seed, log=Path()))  # Ray keeps the logs


def _outcome(ray: Any, reference: Any) -> Outcome:
    try:
        outcome = ray.get(reference)
    except ray.exceptions.RayError as error:
        return Outcome(error=f"Ray could not finish the run ({type(error).__name__}).", traceback=str(error))
    # A file that only the cluster has cannot be checked from here.
    return replace(outcome, inputs={name: h for name, h in outcome.inputs.items() if Path(name).exists()})


@contextlib.contextmanager
def _connection(ray: Any, address: str) -> Iterator[None]:
    if ray.is_initialized():  # the user's own connection, with their options, stays as it is
        yield
        return
    try:
        ray.init(address=address, log_to_driver=False, logging_level="error")
    except (ConnectionError, ValueError) as error:
        raise UsageError(
            f"There is no Ray cluster at {address} ({error!s:.200}). Start one with `ray start --head`, "
            "or leave out address= to run on this machine."
        ) from error
    try:
        yield
    finally:
        ray.shutdown()
