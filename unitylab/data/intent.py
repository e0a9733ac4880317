"""`intended=`: the user's own test of whether an episode is what they meant."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unitylab.data.episodes import Episode
from unitylab.data.errors import UsageError

Intended = Callable[[Episode], bool]
_EXAMPLE = "intended=lambda episode: episode.terminated and len(episode) < 50"


@dataclass(frozen=True)
class CheckedIntended:
    """Calls `fn`, and names it when it fails or gives no clear answer."""

    fn: Intended

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise UsageError(f"intended must be a function, as in {_EXAMPLE}; not {self.fn!r:.80}.")

    def __call__(self, episode: Episode) -> bool:
        try:
            answer = self.fn(episode)
        except Exception as error:
            raise UsageError(
                f"intended failed with {error!r:.200} on {episode!r}. It must cope with any episode, however "
                "short."
            ) from error
        if not isinstance(answer, bool | np.bool_):
            found = f"an array of shape {answer.shape}" if isinstance(answer, np.ndarray) else repr(answer)
            raise UsageError(
                f"intended returned {found:.80}, not True or False. Compare a number with a threshold, and "
                "reduce an array with .all() or .any()."
            )
        return bool(answer)

    def __deepcopy__(self, memo: object) -> CheckedIntended:
        return self  # a function may hold anything, even a live environment
