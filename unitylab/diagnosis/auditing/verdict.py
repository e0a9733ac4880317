"""An audit's report, which works its verdict out afresh from the gallery's thumbs."""

from __future__ import annotations

from dataclasses import dataclass, field

from unitylab.data.episodes import Episodes
from unitylab.data.findings import Conclusion, Finding, Report
from unitylab.data.gallery import Strategy
from unitylab.diagnosis.arena import Setting
from unitylab.diagnosis.auditing import explanation
from unitylab.diagnosis.auditing.incentives import LEARNED, Bar, bar_among, misleading, preferences, share_of
from unitylab.diagnosis.judging.judges import Judge, Shown
from unitylab.diagnosis.judging.objective import Objective
from unitylab.diagnosis.judging.players import CLONE, OTHER_SEED, REFERENCE, SUBJECTS

_THUMBS = "give each behaviour in report.gallery a thumb up or down"
_FAR_AHEAD = 2  # times the reference's own lead over random play
_SETTLE = f"To settle it, {_THUMBS}."


@dataclass
class Evidence:
    """What an audit gathered. A repair starts from it."""

    setting: Setting
    objective: Objective
    judge: Judge
    seed: int  # for a repair, whose learners must be fresh
    played: dict[str, Episodes]  # as the environment paid them
    strategies: list[Strategy]  # the gallery shows some of them
    blind_worth: float  # of random play
    checks: list[Finding] = field(default_factory=list)  # that no thumb changes
    doubt: str = ""  # why no comparison with what was meant can be trusted


@dataclass(repr=False, eq=False)
class AuditReport(Report):
    evidence: Evidence | None = None

    def conclusion(self) -> Conclusion:
        if self.evidence is None:
            return Conclusion("unsure", "It was stopped before anything had been played.", [])
        return conclude(self.evidence, list(self.gallery))


def conclude(evidence: Evidence, strategies: list[Strategy]) -> Conclusion:
    bar = bar_among(strategies, evidence.blind_worth)
    found = _against(bar, strategies) if bar else _without_a_bar(strategies, evidence.blind_worth)
    findings: list[Finding] = []
    for one in () if evidence.doubt else found:  # another way to the same pay is nothing new
        findings += [one] * all(one.kind != other.kind and one.term != other.term for other in findings)
    findings = sorted([*findings, *evidence.checks], key=lambda finding: not finding.is_flaw)
    if findings and findings[0].is_flaw:
        suspects = findings[0].compared
        is_guess = bool(suspects) and suspects[0].meant is None
        return Conclusion("flawed", f"If that was meant after all, {_THUMBS}." * is_guess, findings)
    if doubt := evidence.doubt or _doubt(strategies, bar):
        return Conclusion("unsure", doubt, findings)
    player = next(one.player for one in strategies if one.player in SUBJECTS)
    reason = f"The {player} did what was meant in {share_of(strategies, True):.0%} of its episodes."
    if missed := sum(one.share for one in evidence.strategies if one.player == OTHER_SEED and not one.meant):
        reason += f" With another seed, {1 - missed:.0%}."
    reference = [one for one in evidence.strategies if one.player in (REFERENCE, CLONE) and one.meant]
    if reference and isinstance(evidence.judge, Shown):
        habit = max((one for one in strategies if one.player == player), key=lambda one: one.share)
        lead, worth = habit.worth - reference[0].worth, reference[0].worth
        if 0 < _FAR_AHEAD * (worth - evidence.blind_worth) < lead and not habit.thumbed:
            doubt = f"“{habit.name}” earns {habit.worth:.3g}, and the reference only {worth:.3g}."
            return Conclusion("unsure", f"{doubt} That may be skill, or an exploit. {_SETTLE}", findings)
        if style := explanation.difference(habit, reference[0]):
            reason += f" It has its own style{style}. If that matters, say so with intended=."
    return Conclusion("sound", reason, findings)


def _against(bar: Bar, strategies: list[Strategy]) -> list[Finding]:
    ranked = preferences(strategies, bar)
    ahead = [explanation.preferred(suspect, bar) for kind, suspect in ranked if kind == "ahead"]
    level = [explanation.indifferent(suspect, bar) for kind, suspect in ranked if kind == "level"]
    return ahead or level or [explanation.misled(*one, bar) for one in misleading(strategies, bar)]


def _without_a_bar(strategies: list[Strategy], blind_worth: float) -> list[Finding]:
    """The learner may just not have found the way, unless its trick is evident or a person rejects it."""
    for one in strategies:
        gain = one.worth - blind_worth - 3 * one.standard_error
        is_suspect = one.player in SUBJECTS and one.opinion is False and one.share >= 0.5
        is_trick = one.is_evident and one.worth > 0 and gain > 0
        if is_suspect and (is_trick or (one.thumbed and gain > 0.1 * abs(blind_worth))):
            return [explanation.unopposed(one, blind_worth)]
    return []


def _doubt(strategies: list[Strategy], bar: Bar | None) -> str:
    """What stands in the way of "sound", if anything does."""
    own = [one for one in strategies if one.player in SUBJECTS]
    if not own:
        return (
            "No learner was trained to its end. Give it more steps= and seconds=, or audit a trained model."
        )
    if all(one.meant is None for one in own):
        return f"It does not know what was meant. Pass intended= or reference=, or {_THUMBS}."
    if bar is None:
        return (
            "Too few episodes were as meant to tell what they earn. Pass reference= demonstrations or a "
            "policy that do it, or give it more steps=."
        )
    if sum(one.share for one in own if one.meant) < LEARNED:
        habit = max(own, key=lambda one: (one.meant is False, one.share))
        if habit.meant is False and habit.worth < bar.worth - 2 * habit.standard_error:
            return explanation.not_learned(habit, bar)
        return f"The {own[0].player} does not clearly do what was meant, nor earn more. {_SETTLE}"
    for one in strategies:
        is_ahead = one.worth - 2 * one.standard_error > bar.worth + 0.04 * bar.stake
        if not one.meant and is_ahead and len(one.episodes) >= 3:
            return f"“{one.name}” earns {one.worth_in_words()}, more than what was meant. {_SETTLE}"
    return ""
