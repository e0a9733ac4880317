"""Runs as tasks on a Ray cluster. Results travel back, so the machines need no shared disk."""

from __future__ import annotations

import contextlib
import os
import socket
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import Any

from unitylab.data.errors import UsageError
from unitylab.data.extras import import_extra
from unitylab.experiments.sweep.workers import POLL_SECONDS, WORKER_VARIABLES, Outcome, Task, perform_one

_RETRIES = 2  # after a worker or its machine is lost; an exception is not retried
_CONNECT_SECONDS = 5
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_BEYOND_LOOPBACK = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"  # despite its name, it counts on every system


def perform(
    tasks: Mapping[int, Task], workers: int | None, address: str
) -> Generator[dict[int, Outcome], None, None]:
    """Yields, many times a second, whatever has ended since. Closing it cancels the rest."""
    ray = _import_ray(address)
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
                    function, setting = stored[task.function], stored[task.setting]
                    running[remote.remote(function, setting, task.seed, Path.cwd().as_posix())] = number
                ready, _ = ray.wait(list(running), timeout=POLL_SECONDS)
                yield {running.pop(reference): _outcome(ray, reference) for reference in ready}
        finally:
            for reference in running:
                ray.cancel(reference, force=True)


def _perform_remotely(function: bytes, setting: bytes, seed: int, callers_folder: str) -> Outcome:
    with contextlib.suppress(OSError):  # where it exists, relative paths mean what they do to the caller
        os.chdir(callers_folder)
    return perform_one(Task(function, setting, seed, log=Path()))  # Ray keeps the logs


def _outcome(ray: Any, reference: Any) -> Outcome:
    try:
        return ray.get(reference)
    except ray.exceptions.RayError as error:
        return Outcome(error=f"Ray could not finish the run ({type(error).__name__}).", traceback=str(error))


def _import_ray(address: str) -> Any:
    """Unless told otherwise as it loads, Ray swaps a loopback address for the machine's outward one."""
    with contextlib.ExitStack() as afterwards:
        if address.rpartition(":")[0] in _LOOPBACK and _BEYOND_LOOPBACK not in os.environ:
            os.environ[_BEYOND_LOOPBACK] = "0"
            afterwards.callback(os.environ.pop, _BEYOND_LOOPBACK)
        return import_extra("ray", "A sweep with an address")


@contextlib.contextmanager
def _connection(ray: Any, address: str) -> Iterator[None]:
    if ray.is_initialized():  # the user's own connection, with their options, stays as it is
        yield
        return
    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        if port.isdigit():  # Ray itself would go on trying for minutes
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        ray.init(address=address, log_to_driver=False, logging_level="error")
    except (OSError, ValueError, OverflowError) as error:
        raise UsageError(
            f"There is no Ray cluster at {address} ({error!s:.200}). Start one with `ray start --head`, "
            "or leave out address= to run on this machine."
        ) from error
    except ray.exceptions.RayError as error:
        raise UsageError(f"The Ray cluster at {address} refused the connection. {error}") from error
    try:
        yield
    finally:
        ray.shutdown()
