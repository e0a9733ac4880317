"""How many threads torch gets, and a second thread for work that splits in two."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from unitylab.data.specs import BehaviorSpec
from unitylab.training.tensors import has_images

T = TypeVar("T")
_thread_counts: list[int] = []  # the user's own, once for each run that has set it aside


@contextlib.contextmanager
def threads_for(*specs: BehaviorSpec) -> Iterator[None]:
    """Without images, each torch call gets one thread.

    That gives the same result on any number of cores. Torch's threads also wait for each other at the end of
    every call, which makes small calls many times slower whenever another program takes a core.
    """
    if any(map(has_images, specs)):
        yield
        return
    # Background runs overlap in any order, so the last to leave restores what the first one found.
    _thread_counts.append(_thread_counts[0] if _thread_counts else torch.get_num_threads())
    torch.set_num_threads(1)
    try:
        yield
    finally:
        before = _thread_counts.pop()
        if not _thread_counts:
            torch.set_num_threads(before)


def for_each(work: Callable[[T], None], items: list[T], side_by_side: bool) -> None:
    """Independent pieces of work. `side_by_side` uses one of the threads that `threads_for` set aside."""
    spare = side_by_side and _thread_counts and _thread_counts[0] > 1
    beside = _second_thread(os.getpid()).submit(work, items.pop()) if spare and len(items) > 1 else None
    try:
        for item in items:
            work(item)
    finally:
        if beside:
            beside.result()


@functools.cache
def _second_thread(process: int) -> ThreadPoolExecutor:
    """One for each process, as a fork leaves threads behind."""
    return ThreadPoolExecutor(1, "unitylab learning", torch.set_num_threads, (1,))
