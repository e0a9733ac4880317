"""Four further games whose flaws were written without sight of the audit."""

from benchmarks.flaws.case import Case
from benchmarks.flaws.fresh import bricks, camera, crane, troll

CASES: list[Case] = [*crane.CASES, *camera.CASES, *bricks.CASES, *troll.CASES]
