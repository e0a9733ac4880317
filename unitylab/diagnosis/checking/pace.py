"""Is it the same game at full speed as in real time?"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.findings import Finding
from unitylab.data.text import counted
from unitylab.diagnosis.checking.sample import FAST, REAL_TIME, Sample

_FEWEST_STRETCHES = 8  # on each side
_LONGEST_STRETCH = 20  # steps
_CLEAR = 6.0  # standard errors. Many values are compared, and a sound game must pass every time


class _Comparison:
    """Both sides play at random for equally long after a reset. Column 0 is the reward."""

    def __init__(self, sample: Sample) -> None:
        self.sides = sides = [np.flatnonzero(sample.by(player)) for player in (FAST, REAL_TIME)]
        agents = len(np.unique(sample.moves.agent_id[sides[1]]))
        self.length = min(max(1, len(sides[1]) // max(agents, _FEWEST_STRETCHES)), _LONGEST_STRETCH)
        measures = np.column_stack([sample.moves.original_reward, abs(sample.after - sample.before)])
        self.fast, self.slow = fast, slow = [_by_stretch(sample, one, self.length, measures) for one in sides]
        self.scores = np.zeros(0)  # each column's difference, in standard errors
        if min(len(fast), len(slow)) < _FEWEST_STRETCHES // 2:
            return
        gap, larger = abs(fast.mean(0) - slow.mean(0)), np.maximum(abs(fast.mean(0)), abs(slow.mean(0)))
        # The larger of the pooled error and Welch's, as either side may lack a rare event.
        spread = np.maximum(fast.var(0, ddof=1), slow.var(0, ddof=1))
        copies = np.where(_is_shared(sample, sides[0], measures), agents, 1)
        error = np.sqrt(copies * spread * (1 / len(fast) + 1 / len(slow)))
        self.scores = np.where(gap > 0.1 * larger, gap / (error + 1e-4 * larger + 1e-30), 0)


def is_in_doubt(sample: Sample) -> bool:
    """Whether the largest difference is more than chance usually makes, yet not clear."""
    scores = _Comparison(sample).scores
    return not len(scores) or math.sqrt(2 * math.log(len(scores))) < scores.max() < _CLEAR


def pace_dependent(sample: Sample) -> Iterator[Finding]:
    both = _Comparison(sample)
    scores, fast, slow, sides, length = both.scores, both.fast, both.slow, both.sides, both.length
    if not len(scores) or math.sqrt(2 * math.log(len(scores) / 0.05)) < scores.max() < _CLEAR:
        sample.unjudged.append("whether the time scale matters. Give it more seconds=.")
    if scores.max(initial=0) < _CLEAR:
        return
    returns = [f"{side[:, 0].mean():.3g} ± {_interval(side[:, 0]):.2g}" for side in (fast, slow)]
    sentence = (
        f"Random play earns {returns[0]} in {counted(length, 'step')} at full speed, and {returns[1]} "
        "in real time (95% intervals)."
    )
    place = "the reward"
    if scores[1:].max(initial=0) >= _CLEAR:
        column = int(scores[1:].argmax())
        place, speeds = sample.title(column), [side[:, 1 + column].mean() / length for side in (fast, slow)]
        sentence += (
            f" In a step, {place} moves by {speeds[0]:.3g} at full speed, and by {speeds[1]:.3g} in real "
            "time."
        )
    remedy = (
        "Look for game logic in Update(), a coroutine or an Animator, or on the wall clock, and move it to "
        "FixedUpdate(). Until then, open the game with fast={'time_scale': 1}."
    )
    finding = sample.finding("pace_dependent", place, sentence, remedy, [])
    yield replace(finding, episodes=sample.episodes(sides[0], 3) + sample.episodes(sides[1], 3))


def _is_shared(sample: Sample, steps: Array, measures: Array) -> Array:
    """Agents that all watch one ball are one witness of it."""
    steps = steps[np.argsort(sample.clock[steps], kind="stable")]
    together = np.flatnonzero(np.diff(sample.clock[steps]) == 0)
    one, other = measures[steps[together]], measures[steps[together + 1]]
    return ((one == other) & (one != 0)).sum(0) > 0.5 * (one != 0).sum(0)


def _by_stretch(sample: Sample, steps: Array, length: int, measures: Array) -> Array:
    """Sums over each agent's steps, `length` at a time. Steps that are close in time are not independent."""
    sums = []
    for agent in np.unique(sample.moves.agent_id[steps]):
        own = steps[sample.moves.agent_id[steps] == agent]
        own = own[np.argsort(sample.clock[own])][: len(own) // length * length]
        sums.append(measures[own].reshape(-1, length, measures.shape[1]).sum(1))
    return np.concatenate(sums) if sums else measures[:0]


def _interval(values: Array) -> float:
    """Student's t, by the first terms of its expansion."""
    freedom = len(values) - 1
    return float(
        (1.96 + 2.37 / freedom + 2.82 / freedom**2 + 2.6 / freedom**3)
        * values.std(ddof=1)
        / math.sqrt(len(values))
    )
