"""What the end of an episode says about the task."""

from __future__ import annotations

import numpy as np

from unitylab.data.episodes import Episode, Episodes


def reached_something(episode: Episode) -> bool:
    """Whether the episode ended by arriving somewhere, rather than by failing or being cut off."""
    if not episode.terminated:
        return False
    rewards = episode.original_rewards
    final, usual = rewards[-1], np.median(rewards[:-1]) if len(rewards) > 1 else 0.0
    # Where the last step pays like any other, ending is a relief only if living does not pay.
    return bool(usual <= 0 if np.isclose(final, usual) else final > usual)


def end_by_reaching(demos: Episodes) -> bool:
    """Whether most demonstrations that end at all do so by reaching something."""
    ended = [episode for episode in demos if episode.terminated or episode.interrupted]
    return 2 * sum(map(reached_something, ended)) > len(ended)
