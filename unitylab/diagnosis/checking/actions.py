"""Does each action change anything? They were drawn at random, so whatever goes with one is its effect."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.findings import Finding
from unitylab.data.specs import split_branches
from unitylab.data.text import counted
from unitylab.data.value_names import continuous_title, option_title
from unitylab.diagnosis.checking.sample import RANDOM, Sample

_FEWEST_TRIES = 400
_MOST_PAIRED = 12  # options in a branch, beyond which only the whole branch is judged
_MOST_CONTEXTS, _MOST_CELLS = 32, 4_000_000
_RARE = 50  # times that an outcome happened
_PLAIN = 3.0  # evidence of a branch's clearest effect, at which one half its size would have shown too
_ADVICE = "If it works only in a situation that random play never gets into, ignore= this."


class _Outcomes:
    """What followed each random step, as standardised columns."""

    def __init__(self, sample: Sample) -> None:
        width = 7 * sample.seen.shape[1] + 2
        self.steps = steps = np.flatnonzero(sample.by(RANDOM))[: max(4 * _FEWEST_TRIES, _MOST_CELLS // width)]
        change = sample.after - sample.before
        has_next = ~np.isin(steps, sample.lasts)
        earlier = change[steps - 1] * (sample.moves.step[steps] > 0)[:, None]
        later = change[np.minimum(steps + 1, len(change) - 1)] * has_next[:, None]  # physics may lag a step
        now, reward = change[steps], sample.moves.original_reward[steps]
        table = np.column_stack([now, abs(now), now - earlier, abs(now - earlier), later - now, reward])
        # A ray jumps from one thing to the next, and then only the sign of a small change stands out.
        table = np.column_stack([table, np.sign(now), np.sign(now - earlier), sample.moves.terminated[steps]])
        table -= np.median(table, axis=0)
        counts = np.count_nonzero(table, axis=0)
        self._rare = table[:, (counts > 0) & (counts < _RARE)] != 0
        self._table = _standardized(table[:, counts > 0])
        self._contexts = _standardized(sample.before[steps])[:, np.ptp(sample.before[steps], axis=0) > 0]

    def evidence(self, cause: Array, calm: Array) -> float:
        """Above 1, more than chance makes. `cause` is as likely above 0 as below.

        Its effect may depend on where the agent is, or faces. It may also be drowned by another action's,
        except on the steps that a column of `calm` marks.
        """
        rows = np.flatnonzero(cause)
        cause, table = cause[rows].astype(np.float32), self._table[rows]
        stride = 1 + self._contexts.shape[1] // _MOST_CONTEXTS
        contexts = np.column_stack([self._contexts[rows, ::stride], calm[rows]])
        causes = np.column_stack([cause, cause[:, None] * contexts])
        scores = causes.T @ table / np.sqrt(causes.T**2 @ table**2 + 1e-12)
        return abs(scores).max() / math.sqrt(2 * math.log(scores.size / 0.01)) if scores.size else 0.0

    def may_follow(self, cause: Array) -> bool:
        """Whether something that hardly ever happened did so on one side only."""
        signs = np.sign(cause)[:, None] * self._rare
        return bool((abs(signs.sum(0)) > 2.3 * np.sqrt(abs(signs).sum(0))).any())


def _standardized(table: Array) -> Array:
    """Clipped, so that a few jumps do not drown all else."""
    return ((table - table.mean(0)) / (table.std(0) + 1e-30)).clip(-4, 4).astype(np.float32)


def dead_actions(sample: Sample) -> Iterator[Finding]:
    if sample.by(RANDOM).sum() < _FEWEST_TRIES:
        sample.unjudged.append("whether each action has an effect. Give it more seconds=.")
        return
    outcomes, spec = _Outcomes(sample), sample.spec.action_spec
    steps, actions = outcomes.steps, sample.moves.actions

    def evidence(cause: Array, branch: int | None = None) -> float:
        others = [one for one in range(spec.discrete_size) if one != branch][:_MOST_PAIRED]
        calm = actions.discrete[steps][:, others] == 0  # the first option is usually to do nothing
        return outcomes.evidence(cause, np.column_stack([calm, calm.all(1)]))

    def is_dead(title: str, *causes: Array) -> bool:
        """Of those that show no effect."""
        if min(map(np.count_nonzero, causes)) < _FEWEST_TRIES or any(map(outcomes.may_follow, causes)):
            sample.unjudged.append(f"{title}, whose effect was too rare to be sure of.")
            return False
        return True

    def finding(place: str, words: str, remedy: str, taken: Array) -> Finding:
        shown = sample.spread_out(steps)
        change = abs(sample.after[shown] - sample.before[shown]).max(1, initial=0)
        sentence = (
            f"{place} {words} the observations, the reward or the ending, in {counted(len(steps), 'step')}."
        )
        return sample.finding(
            "dead_action",
            place,
            sentence,
            f"{remedy} {_ADVICE}",
            shown,
            action=taken[shown],
            largest_change=change,
        )

    for index in range(spec.continuous_size):
        title, values = f"action {continuous_title(spec, index)!r}", actions.continuous[steps, index]
        shapes = values, abs(values) - 0.5
        if max(map(evidence, shapes)) <= 1 and is_dead(title, *shapes):
            remedy = (
                f"See that OnActionReceived reads ContinuousActions[{index}], and that what it moves is "
                "free to."
            )
            yield finding(title, "had no effect on", remedy, actions.continuous[:, index])

    masks = split_branches(spec, sample.runs.frames.mask[sample.runs.frame_of[steps]])
    for branch, (size, forbidden) in enumerate(zip(spec.discrete_branches, masks, strict=True)):
        chosen, taken = actions.discrete[steps, branch], actions.discrete[:, branch]
        titles = [repr(option_title(spec, branch, option)) for option in range(size)]
        pairs = (
            itertools.combinations(range(size), 2)
            if size <= _MOST_PAIRED
            else itertools.pairwise(range(size))
        )
        causes = {
            (a, b): ((chosen == a) * 1.0 - (chosen == b)) * ~(forbidden[:, a] | forbidden[:, b])
            for a, b in pairs
        }
        usable = {pair: cause for pair, cause in causes.items() if cause.any()}
        for option in np.flatnonzero(forbidden.all(0)):
            sample.unjudged.append(f"{titles[option]}, which was masked at every step.")
        shown = {pair: evidence(cause, branch) for pair, cause in usable.items()}
        alike = [
            (a, b)
            for a, b in usable
            if shown[a, b] <= 1 and is_dead(f"{titles[b]} against {titles[a]}", usable[a, b])
        ]
        remedy = f"See that OnActionReceived has a case for each value of DiscreteActions[{branch}]."
        if alike and len(alike) == len(usable):
            place = (
                f"branch {branch} ({', '.join(titles[:_MOST_PAIRED])})"
                if spec.option_labels
                else f"branch {branch}"
            )
            yield finding(place, "had no effect on", remedy, taken)
            continue
        for b, a in {b: a for a, b in reversed(alike) if size <= _MOST_PAIRED}.items():
            if max(shown.values()) < _PLAIN:
                sample.unjudged.append(f"{titles[b]} against {titles[a]}, as the branch's effects are faint.")
            else:
                yield finding(titles[b], f"did nothing that {titles[a]} does not do to", remedy, taken)
