"""Noticing that episodes have stopped ending."""

from __future__ import annotations

from unitylab.data.errors import warn
from unitylab.data.transitions import Transitions

LONG = 2000  # decisions of one agent. Unity's own examples stop at 1,000


class EndingsWatch:
    def __init__(self) -> None:
        self._quiet = 0  # environment steps since an episode last ended
        self._has_warned = False

    def look(self, behavior: str, batch: Transitions, limit: int | None) -> None:
        """`limit` is the game's own on an episode's length. A long episode that has one is no mistake."""
        if limit or self._has_warned:
            return
        self._quiet = 0 if batch.ended.any() else self._quiet + 1
        if self._quiet >= LONG and batch.step.max() >= LONG:
            self._has_warned = True
            warn(
                f"No episode of {behavior} has ended in the last {LONG:,} decisions, so an agent that "
                "is lost stays lost. Unless the task is meant to go on for ever, give the agent a Max "
                "Step (a scene: max_steps), and see that EndEpisode() is reached. ul.check(env) looks "
                "for the cause."
            )
