"""`model.evaluate`: a rollout, and a second one with sampled actions if the likeliest ones loop."""

from __future__ import annotations

from typing import Any

from unitylab.data.episodes import Episodes, with_sampled
from unitylab.data.protocols import PolicySource
from unitylab.data.statistics.loops import stuck_in_loops
from unitylab.envs.environment import Environment
from unitylab.envs.rollout import rollout

_SHARE_THAT_MATTERS = 0.05  # of the episodes; fewer loops than this hardly move the mean
_FEWEST_IN_A_TRIAL = 10


def evaluate(
    env: Environment, model: PolicySource, episodes: int, deterministic: bool, options: dict[str, Any]
) -> Episodes:
    played = rollout(env, model, episodes=episodes, deterministic=deterministic, **options)
    if not deterministic or not played.spec.action_spec.discrete_size:
        return played
    stuck = stuck_in_loops(played)
    if len(stuck) < _SHARE_THAT_MATTERS * len(played):
        return played

    def sample(count: int) -> Episodes:
        # At full speed, since nobody asked to watch these.
        return rollout(env, model, episodes=count, **{**options, "train_mode": True})

    few = max(_FEWEST_IN_A_TRIAL, len(played) // 5)
    if few < len(played) and not any(episode.terminated for episode in played):
        # Standing still may be just what the task wants. A small trial tells, for a fifth of the cost.
        trial = sample(few)
        if not _any_does_better(trial, stuck.mean_return):
            return with_sampled(played, trial, len(stuck))
    return with_sampled(played, sample(len(played)), len(stuck))


def _any_does_better(episodes: Episodes, bar: float) -> bool:
    return any(one.total_reward > bar or (one.terminated and one.total_reward == bar) for one in episodes)
