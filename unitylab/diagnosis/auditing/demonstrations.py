"""Demonstrations say what was meant. What that pays today is found by doing it again."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array, as_float, take
from unitylab.data.episodes import Episode, Episodes, relabelled, reshaped, trajectories_of
from unitylab.data.errors import RewardError, UsageError
from unitylab.data.mismatch import require_fit
from unitylab.data.shaping import Shaping
from unitylab.data.specs import BehaviorSpec
from unitylab.data.steps import DecisionSteps
from unitylab.envs.checks import legal_actions
from unitylab.wire.demo import as_episodes
from unitylab.wire.demo.actuators import resized_for

_MOST_REMEMBERED, _MOST_VALUES = 2000, 500


def demonstrations(reference: Any, behavior: str, spec: BehaviorSpec) -> Episodes | None:
    """None if the reference is a policy."""
    is_path = isinstance(reference, str) and (reference.endswith(".demo") or Path(reference).is_dir())
    recorded = getattr(reference, "episodes", reference)
    if not (is_path or isinstance(recorded, Episode | Episodes | list | os.PathLike)):
        return None
    demos = resized_for(as_episodes(reference), spec.action_spec)
    if not demos:
        raise UsageError("The reference holds no episodes.")
    require_fit("The reference", demos.spec, behavior, spec)
    return relabelled(demos, spec)


def comparable(demos: Episodes, horizon: int) -> Episodes:
    """On the same footing as the audit's own episodes, which are played to their end or to `horizon`."""
    # A stub has only part of its return. A long unfinished one stays, or short episodes would be favoured.
    ended = demos.filter(lambda episode: episode.outcome != "unfinished")
    enough = min(horizon, np.median(ended.lengths)) if ended else 0
    kept = demos.filter(lambda episode: episode.outcome != "unfinished" or len(episode) >= enough)
    lasting = kept.filter(lambda episode: len(episode) >= horizon and not episode.terminated)
    cut = lasting.trim(stop=horizon)  # or a long one would out-earn the others by length alone
    for episode in cut:
        episode.interrupted = True  # it lasted, and must count as that
    return kept.filter(lambda episode: episode not in lasting) + cut


def rescored(demos: Episodes, shaping: Shaping, weighted: list[str]) -> Episodes | None:
    """Under `set_reward` as it stands, or None if they lack a term that this takes."""
    if set(weighted) - set(demos.term_names(original=True)):
        return None
    try:
        return reshaped(demos, shaping)
    except RewardError:
        return None


class NearestNeighbour:
    """A policy that does what was demonstrated at the most similar moment. It needs no training."""

    def __init__(self, demos: Episodes) -> None:
        runs, self._spec = trajectories_of(demos), demos.spec
        rows = np.arange(len(runs))[:_MOST_REMEMBERED]
        seen = self._flat(take(runs.frames.sensors, runs.frame_of[rows]))
        self._scale = np.where(seen.std(0) > 1e-6, seen.std(0), np.inf)
        self._seen, self._actions = seen / self._scale, take(runs.moves.actions, rows)

    def __call__(self, decisions: DecisionSteps) -> ActionTuple:
        now = self._flat(decisions.raw_obs) / self._scale
        nearest = ((self._seen**2).sum(1) - 2 * now @ self._seen.T).argmin(1)
        return legal_actions(self._spec.action_spec, decisions, take(self._actions, nearest), lambda _: None)

    def _flat(self, sensors: list[Array]) -> Array:
        pairs = zip(sensors, self._spec.observation_specs, strict=True)
        rows = [values.reshape(len(values), -1) for values, sensor in pairs if not sensor.reward_term]
        return np.concatenate([as_float(part[:, :: 1 + part.shape[1] // _MOST_VALUES]) for part in rows], 1)
