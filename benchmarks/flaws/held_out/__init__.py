"""More flaws written without sight of the audit, in games it has not been tried on."""

from benchmarks.flaws.case import Case
from benchmarks.flaws.held_out import insulin, junction, sentry, striker

CASES: list[Case] = [*junction.CASES, *striker.CASES, *sentry.CASES, *insulin.CASES]
