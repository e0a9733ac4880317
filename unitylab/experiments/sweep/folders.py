"""Which folder a call works in. A sweep's folder holds settings; one like results/sweeps holds sweeps."""

from __future__ import annotations

import contextlib
import itertools
import re
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from unitylab.data.errors import FileFormatError, UsageError
from unitylab.data.text import counted
from unitylab.experiments.sweep.store import Plan, RunStore

DEFAULT = "results/sweeps"
_SETTING = "[0-9a-f]" * 12 + "*"
_MOST_LISTED = 10


def make_numbered(parent: Path, function: str) -> Path:
    """`train-1`, `train-2` and so on. Making it is the claim, so two calls never share one."""
    with _writing(parent):
        parent.mkdir(parents=True, exist_ok=True)
        found = (re.fullmatch(rf"{function}-(\d{{1,9}})", path.name) for path in parent.iterdir())
        numbers = itertools.count(max((int(match[1]) for match in found if match), default=0) + 1)
        while True:
            with contextlib.suppress(FileExistsError):
                (folder := parent / f"{function}-{next(numbers)}").mkdir()
                return folder


def choose(named: Path, plan: Plan) -> Path:
    """The folder itself, or else the one sweep inside it that the call can mean."""
    if _is_a_sweep(named) or not (sweeps := sorted(filter(_is_a_sweep, named.glob("*")))):
        return named
    own = [folder for folder in sweeps if folder.name.rpartition("-")[0] == plan.function]
    counts = {folder: count for folder in own or sweeps if (count := RunStore(folder, plan).count())}
    if len(counts) > 1:
        raise _ambiguous(named, counts)
    if counts:
        return next(iter(counts))
    return own[0] if len(own) == 1 else make_numbered(named, plan.function)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Two calls would write over each other's runs. The system frees the lock of one that is killed."""
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(folder / ".lock").acquire(timeout=0)
        except filelock.Timeout:
            raise UsageError(
                f"Another sweep is running in {folder}. Wait for it to end, or give this one another folder=."
            ) from None
    with lock:
        yield


def shown(folder: Path) -> str:
    """As the user would type it."""
    here = Path.cwd().resolve()
    return (folder.relative_to(here) if folder.is_relative_to(here) else folder).as_posix()


def _is_a_sweep(folder: Path) -> bool:
    return any(file.suffix in (".json", ".log") for file in folder.glob(f"{_SETTING}/seed-*"))


def _ambiguous(named: Path, counts: dict[Path, int]) -> UsageError:
    changed = {folder: max(file.stat().st_mtime for file in folder.glob("*/seed-*")) for folder in counts}
    lines = [
        f"\n  folder={shown(folder)!r}: {counted(counts[folder], 'run')}, "
        f"last written {time.strftime('%Y-%m-%d %H:%M', time.localtime(changed[folder]))}"
        for folder in sorted(counts, key=changed.__getitem__, reverse=True)[:_MOST_LISTED]
    ]
    rest = f"\n  and {len(counts) - _MOST_LISTED:,} older" * (len(counts) > _MOST_LISTED)
    return UsageError(
        f"{shown(named)} holds {len(counts):,} sweeps with these settings and seeds, from different "
        f"functions, versions of a function, or calls. Name the one to go on with:{''.join(lines)}{rest}"
    )


@contextlib.contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileFormatError(
            f"Cannot write in {folder}: {error.strerror}. Give the sweep another folder=."
        ) from error
