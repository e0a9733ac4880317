"""Dealing a batch of trajectories into shuffled minibatches."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from unitylab.data.columns import Array
from unitylab.training.returns import chopped
from unitylab.training.settings import Memory


class Minibatch(NamedTuple):
    rows: Array
    lengths: Array | None  # with memory, the rows are sequences of these lengths, laid end to end


def deal(lengths: Array, batch_size: int, memory: Memory | None, rng: np.random.Generator) -> list[Minibatch]:
    """One pass over trajectories of these lengths. Left-over rows are spread over the minibatches."""
    total = int(lengths.sum())
    count = max(1, total // batch_size)
    if memory is None:
        return [Minibatch(rows, None) for rows in np.array_split(rng.permutation(total), count)]
    sequences = chopped(lengths, memory.sequence_length)
    starts = np.cumsum(sequences) - sequences
    hands = np.array_split(rng.permutation(len(sequences)), min(count, len(sequences)))
    return [Minibatch(rows_of(starts[hand], sequences[hand]), sequences[hand]) for hand in hands]


def rows_of(starts: Array, lengths: Array) -> Array:
    """The rows of several runs, one run after another: [10, 3], [2, 3] → [10, 11, 3, 4, 5]."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def chunks(total: int, size: int = 512) -> list[slice]:
    """Slices that cover `total` rows, so that a buffer of images never turns into floats all at once."""
    return [slice(start, start + size) for start in range(0, total, size)]
