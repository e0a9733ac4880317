"""Flaws written without sight of the audit, so that it cannot have been fitted to them."""

from benchmarks.flaws.case import Case
from benchmarks.flaws.unseen import ferry, greenhouse, keep_up, sorter

CASES: list[Case] = [*keep_up.CASES, *sorter.CASES, *greenhouse.CASES, *ferry.CASES]
