"""Flaws in four games, written by a model that had not seen the audit."""

from benchmarks.flaws.case import Case
from benchmarks.flaws.unseen_later import diver, docking, drone, kiln

CASES: list[Case] = [*diver.CASES, *docking.CASES, *drone.CASES, *kiln.CASES]
