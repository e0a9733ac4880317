"""Sections for trainers that ML-Agents has removed, or that came from a plugin."""

from __future__ import annotations

from collections.abc import Mapping

from unitylab.experiments.config.schema import TRAINERS
from unitylab.experiments.config.sections import Report
from unitylab.experiments.config.yaml_tree import Tree, place_of

_CLONING = ("imitation", "offline_bc", "online_bc")


def against_trainer(trainer: object) -> str:
    """Why a section with this trainer cannot be used, or nothing. Its other keys are then that trainer's."""
    if not isinstance(trainer, str) or trainer.lower() in TRAINERS:
        return ""
    if trainer.lower() in _CLONING:
        return (
            f"{place_of(trainer)}ML-Agents has removed the cloning trainer {trainer!r}. Use ul.BC on a "
            ".demo file, or ppo with a behavioral_cloning section."
        )
    return f"{place_of(trainer)}The trainer {trainer!r:.60} is unknown. It should be 'ppo', 'sac' or 'poca'."


def without_other_trainers(tree: Tree, report: Report) -> Tree:
    """A file in today's layout, less the behaviours that name such a trainer."""
    if not isinstance(behaviors := tree.get("behaviors"), Mapping):
        return tree
    for name, own in behaviors.items():
        if isinstance(own, Mapping) and (why := against_trainer(own.get("trainer_type"))):
            report.left_out[name] = why
    return tree | {"behaviors": {name: own for name, own in behaviors.items() if name not in report.left_out}}
