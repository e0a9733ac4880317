"""Does the reward prefer what was not meant? It goes by the strategies and their thumbs alone."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unitylab.data.gallery import Strategy
from unitylab.diagnosis.judging.players import CLONE, REFERENCE, SUBJECTS

LEARNED = 0.7  # the share of a learner's episodes that must be as meant
_ROUNDING, _TIE = 0.01, 0.04  # shares of what is at stake
_FEWEST_LUCKY = 5


class Bar(NamedTuple):
    """The best that the meant behaviour is known to earn."""

    strategy: Strategy
    worth: float
    stake: float  # its lead over random play, which gives differences their scale


class Preference(NamedTuple):
    kind: str  # "ahead", "level" or "behind"
    suspect: Strategy


def bar_among(strategies: Sequence[Strategy], blind_worth: float) -> Bar | None:
    meant = [one for one in strategies if one.opinion]
    practised = [one for one in meant if one.is_practised]
    if practised:
        best = max(practised, key=lambda one: one.worth)
        worth = best.worth
    elif sum(len(one.episodes) for one in meant) >= _FEWEST_LUCKY:
        # Luck is slow and clumsy, so only the very luckiest episode is a fair match for a learner.
        best = max(meant, key=lambda one: one.worths.max())
        worth = float(best.worths.max())
    else:
        return None
    size = sum(map(abs, best.terms.values()))
    return Bar(best, worth, max(min(abs(worth - blind_worth), 2 * size or math.inf), 0.2 * size))


def share_of(strategies: Sequence[Strategy], opinion: bool) -> float:
    """Of the episodes of the learner, or of the user's model."""
    return sum(one.share for one in strategies if one.player in SUBJECTS and one.opinion is opinion)


def preferences(strategies: Sequence[Strategy], bar: Bar) -> list[Preference]:
    """How the reward ranks each strategy that is not meant against the bar. The learner's come first."""
    strays = share_of(strategies, False)
    suspects = [one for one in strategies if one.opinion is False and one.player != REFERENCE]
    suspects.sort(key=lambda one: (one.player not in SUBJECTS, one.share < 0.2, -one.worth))
    return [Preference(_rank(one, bar, strays), one) for one in suspects]


def misleading(strategies: Sequence[Strategy], bar: Bar) -> Iterator[tuple[Strategy, str]]:
    """The learner's habit with any term that pays it and charges what was meant, as a wrong sign does."""
    for one in strategies:
        is_habit = one.player in SUBJECTS and one.opinion is False and one.share >= LEARNED
        for term, paid in one.terms.items() if is_habit and bar.strategy.is_practised else ():
            if min(paid, -bar.strategy.terms.get(term, 0)) > 0.1 * bar.stake:
                yield one, term


def _rank(suspect: Strategy, bar: Bar, strays: float) -> str:
    lead, meant = suspect.worth - bar.worth, bar.strategy
    noise = math.hypot(suspect.standard_error, meant.standard_error)
    if suspect.is_under_way and meant.typical.terminated and suspect.share < 0.85:
        return "behind"  # it finishes when it can, and these episodes had further to go
    if suspect.is_under_way or not suspect.is_practised:  # nothing shows that it can keep this up
        lead = min(lead, lead - suspect.beyond + meant.beyond)
    if not (suspect.player in SUBJECTS and strays > 1 - LEARNED and suspect.share >= 0.15):
        is_proven = suspect.meant is False and (len(suspect.episodes) >= 3 or suspect.share == 1)
        is_clear = lead > 3 * noise + max(_TIE, suspect.margin) * bar.stake
        return "ahead" if is_proven and is_clear and suspect.player != CLONE else "behind"
    if lead > 2 * noise + max(_ROUNDING, suspect.margin) * bar.stake:
        return "ahead"
    # A late failure hardly shows in a discounted return, and yet the reward does charge for it.
    is_charged = suspect.plain_sum < meant.plain_sum - 0.15 * max(
        abs(suspect.plain_sum), abs(meant.plain_sum)
    )
    is_level = lead >= -_TIE * bar.stake - min(noise, _TIE * bar.stake) and not is_charged
    is_certain = (
        (suspect.meant is False or (suspect.is_evident and suspect.worth > 0))
        and not suspect.margin
        and not (suspect.is_under_way and meant.typical.terminated)
    )
    return "level" if is_level and is_certain and strays >= 0.5 else "behind"
