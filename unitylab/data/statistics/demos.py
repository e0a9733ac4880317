"""What is worth knowing about demonstrations before learning from them."""

from __future__ import annotations

import numpy as np

from unitylab.data.episodes import Episodes
from unitylab.data.text import counted


def remarks_on(episodes: Episodes) -> list[str]:
    """A sentence for each oddity, with its remedy."""
    remarks = []
    unfinished = sum(episode.outcome == "unfinished" for episode in episodes)
    if unfinished:
        remarks.append(
            "No episode is finished: the recording stopped before any ended, so it cannot show how the task "
            "ends."
            if unfinished == len(episodes)
            else f"{counted(unfinished, 'episode')} unfinished, as the recording stopped midway. To drop "
            "those: .filter(lambda e: e.outcome != 'unfinished')."
        )
    if episodes and episodes.spec.action_spec.continuous_size:
        actions = np.concatenate([episode.actions.continuous for episode in episodes])
        if beyond := int((np.abs(actions) > 1).any(axis=1).sum()):
            remarks.append(
                f"Actions are out of range in {counted(beyond, 'step')}: they run from {actions.min():.3g} "
                f"to {actions.max():.3g}, and a policy's from -1 to 1. GAIL and cloning clip them."
            )
    return remarks
