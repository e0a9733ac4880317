"""A separate stream of random numbers for each agent, drawn for many agents at once."""

from __future__ import annotations

import numpy as np

from unitylab.data.columns import Array

_STRIDE = np.uint64(0x9E3779B97F4A7C15)


class AgentStreams:
    """SplitMix64: each number is a hash of a counter, so a stream's whole state is one integer."""

    def __init__(self, agents: int, seed: int) -> None:
        self._counters = np.random.SeedSequence(seed).generate_state(agents, np.uint64)

    def draw(self, agents: Array, size: int) -> Array:
        """(len(agents), size) numbers strictly between 0 and 1."""
        bits = self._counters[agents, None] + np.arange(1, size + 1, dtype=np.uint64) * _STRIDE
        self._counters[agents] = bits[:, -1]
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return (((bits ^ (bits >> np.uint64(31))) >> np.uint64(12)) + 0.5) / 2**52
