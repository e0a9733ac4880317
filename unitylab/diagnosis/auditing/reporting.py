"""From what an audit played to its report."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from unitylab.data.episodes import Episodes, reshaped
from unitylab.data.errors import UsageError
from unitylab.data.findings import Finding, Report, earned
from unitylab.data.text import counted
from unitylab.diagnosis.arena import LONGEST_EPISODE
from unitylab.diagnosis.auditing import term_checks
from unitylab.diagnosis.auditing.demonstrations import rescored
from unitylab.diagnosis.auditing.incentives import bar_among
from unitylab.diagnosis.auditing.investigation import Investigation
from unitylab.diagnosis.auditing.verdict import AuditReport, Evidence, conclude
from unitylab.diagnosis.judging.judges import Shown, Told
from unitylab.diagnosis.judging.players import DAWDLING, GUIDED, REFERENCE, SUBJECTS
from unitylab.diagnosis.judging.strategies import gallery_of, strategies_in
from unitylab.training.rewards.mix import own_shapings


def fill(
    report: AuditReport, inquiry: Investigation, checks: list[Finding], limits: tuple[float, float]
) -> None:
    arena, judge, objective = inquiry.arena, inquiry.judge(), inquiry.objective
    strategies = strategies_in(inquiry.played, judge, objective)
    if isinstance(judge, Told) and inquiry.is_complete and all(one.meant for one in strategies):
        raise UsageError(
            f"intended holds for all {sum(len(one.episodes) for one in strategies):,} episodes, idle "
            "and random ones too, so it cannot tell what was meant from anything else. Make it stricter."
        )
    evidence = Evidence(
        arena.setting,
        objective,
        judge,
        arena.seed(),
        inquiry.played,
        strategies,
        inquiry.blind_worth(),
        checks,
    )
    if isinstance(judge, Shown) and all(one.meant for one in strategies):
        evidence.doubt = "Nothing that it observed tells the reference from random play. Pass intended=."
    recorded = _recorded(report, inquiry, evidence)
    own = next(iter(own_shapings(arena.setting.signals)), None)
    report.episodes = {**({REFERENCE: recorded} if recorded else {}), **inquiry.played}
    if own:
        report.episodes = {
            name: reshaped(one, own, from_original=False) for name, one in report.episodes.items()
        }

    today = _together(report.episodes[name] for name in inquiry.played)
    blind = _together(report.episodes[name] for name in inquiry.probed if name != DAWDLING)
    bar = bar_among(strategies, evidence.blind_worth)
    ordinary = [one.episodes.returns for one in strategies if one.meant or one.player in inquiry.probed]
    spread = float(np.ptp(np.concatenate(ordinary)))
    is_cut = arena.cut_at in today.lengths
    checks += [
        *term_checks.no_signal(blind),
        *term_checks.weak_terms(today, spread, any(one.meant for one in strategies) and not is_cut),
        *term_checks.redundant_terms(today),
        *term_checks.out_of_bounds(today, *limits),
    ]
    compared = [one for finding in conclude(evidence, strategies).findings for one in finding.compared]
    report.gallery = gallery_of(strategies, [*compared, *([bar.strategy] if bar else [])])
    report.evidence, report.gallery.report = evidence, report
    report.facts = {
        "meant": judge.basis,
        "objective": ", on ".join(filter(None, [str(objective), str(arena.setting.conditions)])),
        **term_checks.risk_tolerance(strategies, bar),
        "spent": arena.budget.in_words(),
    }
    if is_cut and arena.horizon < LONGEST_EPISODE:
        report.unjudged.append(
            f"whatever pays only after {counted(arena.horizon, 'step')} of an episode. Give it more time."
        )


def _recorded(report: Report, inquiry: Investigation, evidence: Evidence) -> Episodes | None:
    """The demonstrations, rescored as far as Python's own changes go. The game may have changed too."""
    if not inquiry.demos:
        return None
    setting, strategies = evidence.setting, evidence.strategies
    weighted = [
        name for one in (setting.conditions.shaping, *own_shapings(setting.signals)) for name in one.weights
    ]
    recorded = rescored(inquiry.demos, setting.conditions.shaping, weighted)
    bar = bar_among(strategies, evidence.blind_worth)
    if bar is None:
        then = f" As recorded, they earn {earned(recorded)}." if recorded else ""
        report.unjudged.append(
            "what the demonstrations earn today. They carry the pay of the day they were recorded, and no "
            f"player here could repeat them.{then} Pass a policy as reference=, or raise steps=."
        )
    elif recorded and GUIDED not in inquiry.played and bar.strategy.player not in SUBJECTS:
        then = inquiry.objective.score(recorded).worths.mean()
        rivals = [one.worth for one in strategies if one.opinion is False and one.share >= 0.15]
        pace = bar.strategy.episodes.lengths.mean() / recorded.lengths.mean()
        is_faithful = bar.strategy.share >= 0.8 and abs(pace - 1) < 0.1
        if not is_faithful and bar.worth < max(rivals, default=-np.inf) < then:
            evidence.doubt = (
                f"As recorded, the demonstrations earn {then:.3g}, and a copy of them today {bar.worth:.3g}. "
                "Either the copy is poor or the reward has changed. Pass a policy as reference=."
            )
    return recorded


def _together(groups: Iterable[Episodes]) -> Episodes:
    first, *rest = groups
    return Episodes([episode for group in (first, *rest) for episode in group], first.spec, first.name)
