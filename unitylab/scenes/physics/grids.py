"""Moves and shortest paths on square cells. A cell is (x, z), with x to the right and z up."""

from __future__ import annotations

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.specs import ActionSpec

MOVES = np.array([(0, 0), (0, 1), (0, -1), (-1, 0), (1, 0)])
WALKING = ActionSpec(0, (len(MOVES),), option_labels=[["stay", "up", "down", "left", "right"]])


def best_moves(goals: Array, blocked: Array) -> Array:
    """For each cell of (…, x, z) boards, the move towards the nearest goal; stay where there is no way."""
    distances = np.where(goals, 0, np.inf)
    while True:
        after_move = _after_each_move(distances)
        shorter = np.where(blocked, np.inf, np.minimum(distances, after_move.min(0) + 1))
        if np.array_equal(shorter, distances):
            return after_move.argmin(0)
        distances = shorter


def _after_each_move(distances: Array) -> Array:
    padded = np.pad(distances, [(0, 0)] * (distances.ndim - 2) + [(1, 1)] * 2, constant_values=np.inf)
    width, depth = distances.shape[-2:]
    return np.stack([padded[..., x : x + width, z : z + depth] for x, z in MOVES + 1])
