"""SAC's memory of past transitions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from unitylab.data.columns import Array, put, resized, take
from unitylab.data.frames import Frames
from unitylab.data.observations import Observations
from unitylab.data.shaping import Shaping, Terms
from unitylab.data.specs import BehaviorSpec
from unitylab.data.transitions import Moves, Trajectories, Transitions
from unitylab.training.minibatches import Minibatch, chunks, rows_of
from unitylab.training.returns import chopped


@dataclass
class ReplayRows:
    """A row is a frame and the move made from it, which leads to the next row. So frames are held once."""

    frames: Frames
    moves: Moves  # filler on a trajectory's last frame
    memories: dict[str, Array]
    sequence_length: Array  # of the sequence that starts at this row, or 0

    def __len__(self) -> int:
        return len(self.sequence_length)


class Replay:
    """A ring in which new rows overwrite the oldest. Without memory, each transition is a sequence."""

    def __init__(self, sequence_length: int) -> None:
        self._longest = sequence_length
        self.rows: ReplayRows | None = None
        self._written = 0  # rows ever, since the ring was last laid out
        self._starts: Array = np.zeros(0, np.intp)
        self._transitions = 0
        self._paid_by: Shaping | None = None

    def __len__(self) -> int:
        return self._transitions

    def add(self, runs: Trajectories, memories: dict[str, Array], capacity: int) -> None:
        move_of_frame = np.zeros(len(runs.frames), np.intp)
        move_of_frame[runs.frame_of] = np.arange(len(runs))
        sequences = chopped(runs.lengths, self._longest)
        lengths = np.zeros(len(runs.frames), np.int32)
        lengths[runs.frame_of[np.cumsum(sequences) - sequences]] = sequences
        frames = Frames(runs.frames.sensors, runs.frames.mask)
        new = ReplayRows(frames, take(runs.moves, move_of_frame), take(memories, move_of_frame), lengths)
        self.extend(new, capacity)

    def extend(self, new: ReplayRows, capacity: int) -> None:
        capacity = max(capacity, len(new))
        if self.rows is None:
            self.rows = take(new, slice(0))
        size = len(self.rows)
        if size > capacity or size < min(capacity, self._written + len(new)):
            # Grow by doubling, so that a large buffer_size costs nothing until it is used.
            kept = self.oldest_first(capacity)
            self._written = len(kept)
            size = capacity  # halved from there, so that the last copy is of half the rows
            while size // 2 >= len(kept) + len(new):
                size //= 2
            self.rows = resized(kept, size)
        put(self.rows, (self._written + np.arange(len(new))) % len(self.rows), new)
        self._written += len(new)
        starts = np.flatnonzero(self.rows.sequence_length)
        # Oldest first, so that a loaded buffer, whose ring begins elsewhere, gives the same samples.
        self._starts = np.roll(starts, -np.searchsorted(starts, self._written % len(self.rows)))
        self._transitions = int(self.rows.sequence_length.sum())

    def name_sensors(self, spec: BehaviorSpec) -> None:
        """A save holds bare arrays, and another environment may have other names."""
        if self.rows is not None:
            self.rows.frames.sensors = Observations(self.rows.frames.sensors, spec.observation_specs)

    def repay(self, shaping: Shaping) -> None:
        """Pay every transition as `shaping` does, unless they are paid so already."""
        if shaping != self._paid_by and self.rows is not None:
            size, moves = len(self.rows), self.rows.moves
            reward, terms = np.zeros(size, np.float32), Terms()
            for rows, batch in self.batches():
                reward[rows], paid = shaping.repay(batch)
                for name, values in paid.items():
                    if name not in terms:
                        terms[name] = np.zeros(size, np.float32)
                    terms[name][rows] = values
            moves.reward, moves.terms = reward, terms
        self._paid_by = shaping

    def batches(self) -> Iterator[tuple[Array, Transitions]]:
        """Every transition once, a few hundred at a time, with their rows."""
        assert self.rows is not None
        rows = rows_of(self._starts, self.rows.sequence_length[self._starts]) % len(self.rows)
        return ((rows[chunk], self.transitions(rows[chunk])) for chunk in chunks(len(rows)))

    def oldest_first(self, most: int) -> ReplayRows:
        """The newest `most` rows."""
        assert self.rows is not None
        count = min(most, self._written, len(self.rows))
        if self._written <= len(self.rows):
            return take(self.rows, slice(self._written - count, self._written))
        return take(self.rows, np.arange(self._written - count, self._written) % len(self.rows))

    def sample(self, batch_size: int, rng: np.random.Generator) -> Minibatch:
        """About `batch_size` transitions in whole sequences, drawn with replacement."""
        assert self.rows is not None
        count = max(1, batch_size * len(self._starts) // self._transitions)
        starts = self._starts[rng.integers(len(self._starts), size=count)]
        if self._longest == 1:
            return Minibatch(starts, None)
        lengths = self.rows.sequence_length[starts].astype(np.intp)
        return Minibatch(rows_of(starts, lengths) % len(self.rows), lengths)

    def transitions(self, rows: Array) -> Transitions:
        assert self.rows is not None
        before, after = take(self.rows.frames, rows), take(self.rows.frames, (rows + 1) % len(self.rows))
        return Transitions(**vars(take(self.rows.moves, rows)), before=before, after=after)
