"""The layouts of ML-Agents up to 0.18, rewritten as today's. Keys keep their places in the file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from unitylab.experiments.config.flat_layout import is_flat, nested
from unitylab.experiments.config.sections import Report
from unitylab.experiments.config.trainers import without_other_trainers
from unitylab.experiments.config.yaml_tree import Tree, key_in, renamed

_CURRICULUM_KEYS = ("measure", "thresholds", "min_lesson_length", "signal_smoothing", "parameters")


def in_todays_layout(tree: Tree, curricula: Tree | None, samplers: Tree | None, report: Report) -> Tree:
    tree = dict(tree)
    all_curricula = [_section(tree, "curriculum", report), curricula or {}]
    all_samplers = [_section(tree, "parameter_randomization", report), samplers or {}]
    if is_flat(tree):
        report.forgiving = report.inherited = True
        tree = nested(tree, report)
    else:
        tree = without_other_trainers(tree, report)
    found = [parameter for one in all_samplers for parameter in _samplers(one, report)]
    for behavior, curriculum in (item for one in all_curricula for item in one.items()):
        found += _lessons(behavior, curriculum, report)
    if found:
        parameters = _section(tree, "environment_parameters", report)
        for name, value in found:
            if name in parameters:
                report.add(name, f"The parameter {name!r} is set twice. This one replaces the other.")
            parameters[name] = value
        tree["environment_parameters"] = parameters
    return tree


def _section(tree: Tree, name: str, report: Report) -> Tree:
    """Take a section out of `tree`."""
    key = key_in(tree, name)
    return _mapping(key, tree.pop(name, None), report)


def _mapping(key: str, value: Any, report: Report) -> Tree:
    if value is not None and not isinstance(value, Mapping):
        report.add(key, f"{key!r:.60} needs `key: value` lines, indented below it.", fatal=True)
    return dict(value) if isinstance(value, Mapping) else {}


def _samplers(tree: Tree, report: Report) -> list[tuple[str, Tree]]:
    found = []
    for name, given in tree.items():
        if name == "resampling-interval":
            report.add(name, f"{name!r} is ignored: a value is drawn each time the scene asks for one.")
            continue
        parameters = _mapping(name, given, report)
        kind = key_in(parameters, "sampler-type" if "sampler-type" in parameters else "sampler_type")
        sampler = {renamed(kind, "sampler_type"): parameters.pop(kind, None)}
        if sampler["sampler_type"] == "multirange_uniform":
            sampler["sampler_type"] = "multirangeuniform"
        found.append(
            (name, sampler | {"sampler_parameters": parameters.get("sampler_parameters", parameters)})
        )
    return found


def _lessons(behavior: str, given: Any, report: Report) -> list[tuple[str, Tree]]:
    curriculum = _mapping(behavior, given, report)
    for key in curriculum:
        if key not in _CURRICULUM_KEYS:
            report.stray(key, _CURRICULUM_KEYS, "a curriculum")
    thresholds, parameters = curriculum.get("thresholds") or [], _section(curriculum, "parameters", report)
    if not (parameters and isinstance(thresholds, list)):
        report.add(
            behavior,
            f"The curriculum of {behavior!r} needs a list of thresholds, and parameters.",
            fatal=True,
        )
        return []
    shared = ("measure", "min_lesson_length", "signal_smoothing")
    criteria = {key: value for key, value in curriculum.items() if key in shared and value is not None}
    criteria = {"behavior": behavior, "min_lesson_length": 1, "signal_smoothing": False} | criteria
    threshold_key = renamed(key_in(curriculum, "thresholds"), "threshold")
    ends = [criteria | {threshold_key: threshold} for threshold in thresholds] + [None]
    found = []
    for name, values in parameters.items():
        if not (isinstance(values, list) and len(values) == len(ends)):
            report.add(
                name, f"{name!r} needs a list of {len(ends)} values: one more than thresholds.", fatal=True
            )
            continue
        lessons = [
            {"name": f"Lesson{number}", renamed(name, "value"): value, "completion_criteria": end}
            for number, (value, end) in enumerate(zip(values, ends, strict=True))
        ]
        found.append((name, {"curriculum": lessons}))
    return found
