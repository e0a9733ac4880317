"""Batches of transitions: an observation, the action taken from it, and what followed."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array, Rows, join, take
from unitylab.data.frames import Frames
from unitylab.data.observations import Observations
from unitylab.data.text import counted


@dataclass(eq=False, repr=False)
class Moves:
    """Transitions without their observations. Every array has one row per transition."""

    actions: ActionTuple
    reward: Array  # the agent's own, and its group's
    terms: dict[str, Array]  # they sum to `reward`
    original_reward: Array  # as the environment paid it, before any reshaping
    original_terms: dict[str, Array]
    group_reward: Array  # as the environment paid it. It is in `reward` already, as the term "group"
    terminated: Array  # the episode ended here, and nothing more could be earned
    interrupted: Array  # the episode was cut off here
    agent_id: Array
    episode: Array  # a serial number that the episode shares with no other of its behaviour
    step: Array  # 0 on an episode's first transition
    slot: Array  # see DecisionSteps.slot

    def __len__(self) -> int:
        return len(self.reward)

    @property
    def ended(self) -> Array:
        return self.terminated | self.interrupted

    def __repr__(self) -> str:
        return f"{type(self).__name__}({counted(len(self), 'row')}; terms: {', '.join(self.terms)})"


_MOVE_FIELDS = [field.name for field in fields(Moves)]


@dataclass(eq=False, repr=False)
class Transitions(Moves):
    """`obs`, `actions`, `next_obs`, `reward`, `terms`, `terminated`, `interrupted` and `agent_id`, by row."""

    before: Frames
    after: Frames

    @cached_property
    def obs(self) -> Observations:
        return self.before.floats()

    @cached_property
    def next_obs(self) -> Observations:
        return self.after.floats()

    def moves(self) -> Moves:
        return Moves(*(getattr(self, name) for name in _MOVE_FIELDS))


@dataclass(eq=False, repr=False)
class Trajectories:
    """Unbroken runs of one agent's transitions, laid end to end.

    A trajectory of T transitions has T + 1 frames, so no observation is held twice.
    """

    frames: Frames
    moves: Moves
    lengths: Array

    def __len__(self) -> int:
        return len(self.moves)

    @cached_property
    def starts(self) -> Array:
        """The first transition of each trajectory."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def frame_of(self) -> Array:
        """For each transition, the frame that it starts from. It leads to the frame after that."""
        return np.arange(len(self)) + np.repeat(np.arange(len(self.lengths)), self.lengths)

    def between(self, start: int, stop: int) -> Trajectories:
        """The transitions from `start` up to `stop`, cutting a trajectory where need be."""
        lengths = np.diff(np.append(self.starts, len(self)).clip(start, stop))
        frames = take(self.frames, slice(self.frame_of[start], self.frame_of[stop - 1] + 2))
        return Trajectories(frames, take(self.moves, slice(start, stop)), lengths[lengths > 0])

    def without(self, start: int, stop: int) -> Trajectories:
        """The transitions before `start`, and those from `stop` on. There must be some."""
        parts = [self.between(*ends) for ends in ((0, start), (stop, len(self))) if ends[0] < ends[1]]
        frames, moves = join([part.frames for part in parts]), join([part.moves for part in parts])
        return Trajectories(frames, moves, np.concatenate([part.lengths for part in parts]))

    def transitions(self, rows: Rows = slice(None), keep_snapshots: bool = False) -> Transitions:
        seen = self.frames if keep_snapshots else Frames(self.frames.sensors, self.frames.mask)
        frame = self.frame_of[rows]
        return Transitions(
            **vars(take(self.moves, rows)), before=take(seen, frame), after=take(seen, frame + 1)
        )

    def __repr__(self) -> str:
        return f"Trajectories({counted(len(self), 'transition')} in {counted(len(self.lengths), 'run')})"


def frames_along(run: Transitions) -> Frames:
    """The T + 1 frames of T transitions, which must be one agent's and consecutive."""
    return join([take(run.before, slice(1)), run.after])
