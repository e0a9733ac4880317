"""One function, run for every seed and setting, in parallel."""

from unitylab.experiments.sweep.arguments import MOST_RUNS
from unitylab.experiments.sweep.runner import sweep

__all__ = ["MOST_RUNS", "sweep"]
