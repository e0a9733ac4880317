"""Is it imitating? Comparing a policy with demonstrated actions that it was never shown."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import take
from unitylab.data.episodes import Episodes
from unitylab.data.text import counted
from unitylab.data.transitions import Trajectories
from unitylab.training.buffers.minibatches import minibatch_of, split
from unitylab.training.devices import evaluating
from unitylab.training.imitation.demos import expert_trajectories

CLOSE_ENOUGH = 0.2  # a continuous action this near the expert's agrees with it
_MOST_HELD_OUT = 512  # steps, since they are judged at every update
_ENOUGH_EPISODES, _ENOUGH_STEPS = 3, 200


class Demonstrations:
    """What GAIL or cloning learns from, and a piece that is `held_out` from it."""

    def __init__(self, demos: Episodes, share: float) -> None:
        runs = expert_trajectories(demos)
        whole = demos.filter(lambda episode: episode.outcome != "unfinished") or demos
        self.episode_length = float(whole.lengths.mean())
        self.ending_rate = float(runs.moves.terminated.mean())  # per step
        # With less than this, the piece held out may be the only example of a part of the task.
        can_spare = len(demos) >= _ENOUGH_EPISODES or len(runs) >= _ENOUGH_STEPS
        count = min(int(share * len(runs)), _MOST_HELD_OUT) if can_spare else 0
        # In one piece, as neighbouring steps are nearly alike. From the middle, to keep start and goal.
        start = (len(runs) - count) // 2
        if len(demos) >= _ENOUGH_EPISODES:  # a memory needs an episode's start
            start = int(runs.starts[np.abs(runs.starts - start).argmin()])
            count = min(count, len(runs) - start)
        self.taught = runs.without(start, start + count) if count else runs
        self.held_out = copy.deepcopy(runs.between(start, start + count)) if count else None

    def __deepcopy__(self, memo: object) -> Demonstrations:
        return self  # it is large, and never changes

    def __str__(self) -> str:
        held_out = f", and {len(self.held_out):,} held out" if self.held_out else ", none held out"
        return counted(len(self.taught), "step") + held_out


def imitation_figures(model: Any, cloner: Any) -> dict[str, float]:
    """How like the demonstrations a policy is: those of its cloning, or else those of its first GAIL."""
    imitated = [
        one.demonstrations
        for one in (cloner, *model.rewards)
        if isinstance(getattr(one, "demonstrations", None), Demonstrations)
    ]
    if not imitated:
        return {}
    first = next((one for one in imitated if one.held_out), imitated[0])
    return {"expert_length": first.episode_length, **agreement(model, first.taught, first.held_out)}


def agreement(model: Any, taught: Trajectories, held_out: Trajectories | None) -> dict[str, float]:
    """How often the likeliest action is the held-out one, and how often the most usual action is."""
    if held_out is None:
        return {}
    shown, agreeing, memory = held_out.moves.actions, 0.0, model.network.memory
    unbroken = memory and memory.changed(sequence_length=int(held_out.lengths.max()))  # as in play
    with evaluating(model.actor):
        for selection in split(held_out.lengths, 1024, unbroken, np.random.default_rng(0)):
            batch = minibatch_of(held_out, selection, model.device)
            guess = model.actor.to_env(model.actor(batch.obs, batch.masks, None, batch.lengths).mode)
            agreeing += len(batch) * _share_agreeing(guess, take(shown, selection.rows))
    actions = taught.moves.actions
    usual = ActionTuple(
        np.median(actions.continuous, axis=0)[None],
        [[np.bincount(one).argmax() for one in actions.discrete.T]],
    )
    return {"agreement": agreeing / len(shown), "baseline_agreement": _share_agreeing(usual, shown)}


def _share_agreeing(guess: ActionTuple, shown: ActionTuple) -> float:
    """Of all parts of all actions."""
    close = np.abs(guess.continuous - shown.continuous) <= CLOSE_ENOUGH
    return float(np.concatenate([close, guess.discrete == shown.discrete], axis=1).mean())
