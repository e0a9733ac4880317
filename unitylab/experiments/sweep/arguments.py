"""What `ul.sweep` is given, checked before anything runs."""

from __future__ import annotations

import inspect
import itertools
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from unitylab.data.errors import UsageError, whole_number

MOST_RUNS = 10_000

Setting = dict[str, Any]


def checked_seeds(seeds: Any) -> list[int]:
    if isinstance(seeds, numbers.Number | str) or not isinstance(seeds, Iterable):
        seeds = range(whole_number("seeds", seeds))
    chosen = [whole_number("A seed", seed, 0) for seed in itertools.islice(seeds, MOST_RUNS + 1)]
    if not chosen or len(set(chosen)) < len(chosen):
        raise UsageError(f"seeds must be a count, or some seeds that all differ, not {chosen!r:.80}.")
    return chosen


def checked_settings(settings: Any) -> list[Setting]:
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
        check_size(max(map(len, grid), default=1))
        names = list(settings)
        settings = (dict(zip(names, values, strict=True)) for values in itertools.product(*grid))
    listed = list(itertools.islice(settings, MOST_RUNS + 1)) if isinstance(settings, Iterable) else []
    if not listed or not all(isinstance(setting, Mapping) for setting in listed):
        raise UsageError(
            'settings must be a dict of lists, such as {"beta": [0.01, 0.1]}, or a list of dicts, '
            f"not {settings!r:.80}."
        )
    return [dict(setting) for setting in listed]


def check_size(runs: int) -> None:
    if runs > MOST_RUNS:
        raise UsageError(f"A sweep takes at most {MOST_RUNS:,} runs. Use fewer seeds or settings.")


def check_call(fn: Any, settings: list[Setting]) -> None:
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
                f"{name_of(fn)}({call}) cannot be called: {error}. Give it a parameter for the seed and one "
                "for each setting."
            ) from None


def name_of(fn: Any) -> str:
    fn = getattr(fn, "func", fn)  # a functools.partial
    return re.sub(r"\W", "", getattr(fn, "__name__", type(fn).__name__))[:40]
