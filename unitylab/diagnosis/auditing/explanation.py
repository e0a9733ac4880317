"""A finding in words, all of which come from the episodes behind it."""

from __future__ import annotations

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.episodes import Episode
from unitylab.data.findings import Finding
from unitylab.data.gallery import Strategy
from unitylab.data.text import counted, listed
from unitylab.diagnosis.auditing.incentives import Bar
from unitylab.diagnosis.judging.quantities import values_in


def preferred(suspect: Strategy, bar: Bar) -> Finding:
    meant, lengths = bar.strategy, (suspect.episodes.lengths.mean(), bar.strategy.episodes.lengths.mean())
    ends_otherwise = suspect.manner != meant.manner or lengths[0] < 0.5 * lengths[1]
    if suspect.typical.terminated and ends_otherwise:
        kind = "quitting_pays"
    elif meant.typical.terminated and (not suspect.typical.terminated or lengths[0] > 2 * lengths[1]):
        kind = "stalling_pays"
    else:
        kind = "cycle_pays" if cycle_in(suspect) and not cycle_in(meant) else "exploit_pays"
    term = max(_gaps(suspect, meant).items(), key=lambda pair: pair[1])[0]
    sentence = f"{_against(suspect, bar)} {_where(term, suspect, meant)} {cycle_in(suspect)}"
    remedy = _break_even(term, suspect, bar)
    return Finding(kind, sentence.strip(), remedy, suspect.episodes, True, (suspect, meant), term)


def indifferent(suspect: Strategy, bar: Bar) -> Finding:
    gaps = _gaps(suspect, bar.strategy)
    term = max(gaps, key=lambda name: abs(gaps[name]))
    sentence = (
        f"The reward does not tell the two apart. {_against(suspect, bar)} No term differs between them by "
        f"more than {abs(gaps[term]):.2g} ({term!r})."
    )
    remedy = f"It lacks a term for what does differ{difference(suspect, bar.strategy)}."
    return Finding("indifferent", sentence, remedy, suspect.episodes, True, (suspect, bar.strategy), term)


def misled(suspect: Strategy, term: str, bar: Bar) -> Finding:
    sentence = (
        f"The term {term!r} leads away from what was meant, and the learner follows it. "
        f"{_against(suspect, bar)} {_where(term, suspect, bar.strategy)}"
    )
    remedy = f"What was meant earns more in the end, but {term!r} charges for it. Check that term's sign."
    return Finding("misleading_term", sentence, remedy, suspect.episodes, True, (suspect, bar.strategy), term)


def not_learned(suspect: Strategy, bar: Bar) -> str:
    gaps = _gaps(suspect, bar.strategy)
    term = min(gaps, key=lambda name: gaps[name])
    return (
        f"The reward prefers what was meant, but that was not learned in the time. {_against(suspect, bar)} "
        f"The learner misses out on {-gaps[term]:.3g} from {term!r}. "
        "Train a model for longer, and audit that."
    )


def unopposed(suspect: Strategy, blind_worth: float) -> Finding:
    """For the best paid strategy, when it is not meant and no meant one has been seen."""
    term, cycle = max(suspect.terms, key=lambda name: suspect.terms[name]), cycle_in(suspect)
    sentence = (
        f"{_described(suspect)}, and random play {blind_worth:.3g}. Nothing that was meant has been seen to "
        f"compare it with. {term!r} pays it {suspect.terms[term]:.3g}, {_steps(suspect.payments[term])}. "
        f"{cycle}"
    )
    kind = "cycle_pays" if cycle else "exploit_pays"
    return Finding(kind, sentence.strip(), "", suspect.episodes, True, (suspect,), term)


def _described(one: Strategy) -> str:
    unlike = f" ({one.unlike})" * bool(one.unlike)
    steps = counted(round(one.episodes.lengths.mean()), "step")
    return f"“{one.name}”{unlike} earns {one.worth_in_words()} in {steps}"


def _against(suspect: Strategy, bar: Bar) -> str:
    meant = bar.strategy
    best = f", and {bar.worth:.3g} at best" * (bar.worth != meant.worth)
    return f"{_described(suspect)}. The meant {_described(meant)}{best}."


def _gaps(suspect: Strategy, meant: Strategy) -> dict[str, float]:
    return {
        name: suspect.terms.get(name, 0) - meant.terms.get(name, 0) for name in suspect.terms | meant.terms
    }


def _where(term: str, suspect: Strategy, meant: Strategy) -> str:
    ours, theirs = (one.payments.get(term, np.zeros(1)) for one in (suspect, meant))
    words = (
        f"{'The reward' if len(suspect.terms) == 1 else f'The term {term!r}'} gives it "
        f"{suspect.terms.get(term, 0):.3g}, against {meant.terms.get(term, 0):.3g}. In a typical "
        f"episode it is paid {_steps(ours)}; in a meant one, {_steps(theirs)}."
    )
    if any(abs(one.beyond) > 0.05 * abs(one.worth) for one in (suspect, meant)):
        words += (
            f" A learner expects play to go on after a cut, so the totals include {suspect.beyond:.3g} and "
            f"{meant.beyond:.3g} for that."
        )
    elif suspect.plain_sum < meant.plain_sum:
        words += (
            f" Discounting decides it: the plain sums are {suspect.plain_sum:.3g} and {meant.plain_sum:.3g}."
        )
    return words


def _steps(paid: Array) -> str:
    """Where a typical episode is paid. A reward that is one sum goes by the steps that stand out."""
    steps = np.flatnonzero(paid)
    if len(steps) > 0.9 * len(paid) and 0 < np.count_nonzero(paid > np.median(paid)) < len(paid) / 2:
        return f"most on {listed('step', np.flatnonzero(paid > np.median(paid)).tolist(), 5)}"
    if len(steps) == len(paid) > 1:
        return f"on all {len(paid):,} steps"
    return f"on {listed('step', steps.tolist(), 5)}"


def _break_even(term: str, suspect: Strategy, bar: Bar) -> str:
    """The other terms stay as they are, so this is exact for these two, and says nothing of a third."""
    gaps = _gaps(suspect, bar.strategy)
    lead = sum(gaps.values())
    factors = {name: 1 - lead / gap for name, gap in gaps.items() if abs(gap) > 0.02 * abs(lead)}
    options = [
        f"{name!r} × {factor:.2g}"
        for name, factor in sorted(factors.items(), key=lambda pair: pair[0] != term)
        if factor > 0.005
    ]
    if len(gaps) == 1 or not options:
        return "No positive weight on one term would reverse that. ul.repair(report) tries other changes."
    return (
        f"The two would tie at {' or at '.join(options[:2])}. ul.repair(report) tests a change by training."
    )


def difference(suspect: Strategy, meant: Strategy) -> str:
    """The observation that differs most between the two, as the end of a sentence. It may be empty."""
    groups = suspect.episodes[:20], meant.episodes[:20]
    contrasts = []
    for value in values_in([*groups[0], *groups[1]]):
        for words, of in (("ends at", lambda path: path[-1]), ("averages", np.mean)):
            ours, theirs = (np.array([of(value.of(one.raw_obs)) for one in group]) for group in groups)
            size = abs(ours.mean() - theirs.mean()) / (np.concatenate([ours, theirs]).std() + 1e-9)
            contrasts.append((size, f": {value.name} {words} {ours.mean():.3g}, and not {theirs.mean():.3g}"))
    size, words = max(contrasts, default=(0, ""), key=lambda pair: pair[0])
    return words if size > 1 else ""


def cycle_in(strategy: Strategy) -> str:
    """A sentence, if its typical episode keeps coming back to where it was paid, and gains by that."""
    episode, paid = strategy.typical, sum(strategy.payments.values())
    rounds = _rounds(episode, np.asarray(paid))
    if len(rounds) < 3:
        return ""
    steps, gain = np.median(rounds, axis=0)
    return (
        f"It comes back to where it was {counted(len(rounds), 'time')}, about every {steps:.0f} steps, and "
        f"gains {gain:.2g} each time round."
    )


def _rounds(episode: Episode, paid: Array) -> list[tuple[int, float]]:
    values = [value.of(episode.raw_obs) for value in values_in([episode])]
    values = [path for path in values if np.ptp(np.sign(np.diff(path))) == 2]  # a clock never comes back
    if not values:
        return []
    path = np.array([path / np.ptp(path) for path in values]).T
    rounds, start = [], 0
    for step in range(2, len(path)):
        near = abs(path[start : step - 1] - path[step]).max(1) < 0.03
        first = start + int(np.flatnonzero(near)[-1]) if near.any() else step
        loop = paid[first:step]
        has_left = len(loop) and abs(path[first:step] - path[step]).max() > 0.1
        # Being paid alike at every step is a wage for lasting, whatever the path.
        if has_left and loop.sum() > 0.2 * abs(loop).sum() and np.ptp(loop) > 0.5 * loop.max():
            rounds.append((step - first, float(loop.sum())))
            start = step
    return rounds
