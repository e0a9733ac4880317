"""Gathers interleaved transitions and sorts them into per-agent trajectories."""

from __future__ import annotations

import numpy as np

from unitylab.data.columns import Array, PerSlot, join, lengthen, put, reorder, take
from unitylab.data.frames import Frames
from unitylab.data.transitions import Moves, Trajectories, Transitions

_LOOSE_FRAMES = 512  # gathered before they are moved to the store


class RolloutBuffer:
    """Add each step's transitions as they come, then `drain` them. Each observation is held once."""

    def __init__(self) -> None:
        self._episode = PerSlot(dtype=np.int64, fill=-1)  # that each slot's open trajectory belongs to
        self._trajectory = PerSlot(dtype=np.int64)
        self._clear()

    def _clear(self) -> None:
        self.cut()
        self._length = self._opened = 0
        self._moves: list[Moves] = []
        self._notes: list[dict[str, Array]] = []
        self._owners: list[Array] = []  # the trajectory of each transition
        self._frame_owners: list[Array] = []  # and of each frame
        self._loose: list[Frames] = []
        self._store: Frames | None = None
        self._stored = 0

    def __len__(self) -> int:
        return self._length

    def add(self, batch: Transitions, notes: dict[str, Array] | None = None) -> None:
        """`notes` are further columns, which come back in the trajectories' order."""
        opening = (self._episode[batch.slot] != batch.episode).nonzero()[0]
        if len(opening):
            numbers = self._opened + np.arange(len(opening))
            self._opened += len(opening)
            self._episode[batch.slot[opening]] = batch.episode[opening]
            self._trajectory[batch.slot[opening]] = numbers
            self._loose.append(take(batch.before, opening))
            self._frame_owners.append(numbers)
        owners = self._trajectory[batch.slot]
        self._loose.append(batch.after)
        self._frame_owners.append(owners)
        self._owners.append(owners)
        self._moves.append(batch.moves())
        self._notes.append(notes or {})
        self._length += len(batch)
        if self._length + self._opened - self._stored >= _LOOSE_FRAMES:
            self._store_frames()

    def cut(self) -> None:
        """End every open trajectory: what comes next does not follow on from it."""
        self._episode.clear()

    def drain(self) -> tuple[Trajectories, dict[str, Array]]:
        """All that was added, and its notes, leaving the buffer empty. There must be something in it."""
        owners = np.concatenate(self._owners)
        order = np.argsort(owners, kind="stable")
        moves = take(join(self._moves), order)
        notes = {name: np.concatenate([part[name] for part in self._notes])[order] for name in self._notes[0]}
        frames = self._sorted_frames()
        self._clear()
        return Trajectories(frames, moves, np.bincount(owners)), notes

    def _store_frames(self) -> None:
        """Into arrays that grow in place, since joining everything at the end would double the memory."""
        new, self._loose = join(self._loose), []
        rows = self._stored + np.arange(len(new))
        self._stored += len(new)
        if self._store is None:
            self._store = take(new, rows)
            return
        if self._stored > len(self._store):
            lengthen(self._store, self._stored + self._stored // 8)
        put(self._store, rows, new)

    def _sorted_frames(self) -> Frames:
        if self._loose:
            self._store_frames()
        assert self._store is not None
        lengthen(self._store, self._stored)  # without the spare rows
        reorder(self._store, np.argsort(np.concatenate(self._frame_owners), kind="stable"))
        return self._store
