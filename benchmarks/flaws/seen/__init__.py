"""The flaws that the audit is tuned on. Each game has one sound reward, and a subclass for each flaw."""

from benchmarks.flaws.case import Case
from benchmarks.flaws.seen import balance, cleaner, lava, race

CASES: list[Case] = [*race.CASES, *lava.CASES, *balance.CASES, *cleaner.CASES]
