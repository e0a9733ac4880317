"""The layouts of ML-Agents up to 0.18, rewritten as today's. Keys keep their places in the file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from unitylab.experiments.schema import (
    TRAINERS,
    BehaviorSettings,
    Config,
    MemorySettings,
    NetworkSettings,
)
from unitylab.experiments.sections import Report, merged
from unitylab.experiments.yaml_tree import MOST_VALUES, renamed

Tree = dict[str, Any]

_HYPERPARAMETERS = {key: None for trainer in TRAINERS.values() for key in trainer.model_fields}
_CURIOSITY = {"curiosity_strength": "strength", "curiosity_enc_size": "encoding_size"}
_RENAMED = {"trainer": "trainer_type", "pretraining": "behavioral_cloning"}
_SWITCHES = ("use_recurrent", "use_curiosity")
_FLAT_ONLY = {*_HYPERPARAMETERS, *NetworkSettings.model_fields, *MemorySettings.model_fields}
_FLAT_ONLY |= {*_CURIOSITY, *_RENAMED, *_SWITCHES, "gamma"}
_FLAT_KEYS = sorted(_FLAT_ONLY | BehaviorSettings.model_fields.keys())
_CURRICULUM_KEYS = ("measure", "thresholds", "min_lesson_length", "signal_smoothing", "parameters")


def in_todays_layout(tree: Tree, curricula: Tree | None, samplers: Tree | None, report: Report) -> Tree:
    tree = dict(tree)
    all_curricula = [_section(tree, "curriculum", report), curricula or {}]
    all_samplers = [_section(tree, "parameter_randomization", report), samplers or {}]
    if _is_flat(tree):
        report.forgiving = report.inherited = True
        tree = _nested(tree, report)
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
    key = _key(tree, name)
    return _mapping(key, tree.pop(name, None), report)


def _key(tree: Tree, name: str) -> str:
    return next((key for key in tree if key == name), name)


def _mapping(key: str, value: Any, report: Report) -> Tree:
    if value is not None and not isinstance(value, Mapping):
        report.add(key, f"{key!r:.60} needs `key: value` lines, indented below it.", fatal=True)
    return dict(value) if isinstance(value, Mapping) else {}


def _is_flat(tree: Tree) -> bool:
    if "behaviors" in tree or "default_settings" in tree:
        return False
    blocks = [block for name, block in tree.items() if name not in Config.model_fields]
    keys = {key for block in blocks if isinstance(block, Mapping) for key in block}
    return bool(keys.intersection(_FLAT_KEYS)) and not keys & {"hyperparameters", "network_settings"}


def _nested(tree: Tree, report: Report) -> Tree:
    today = {key: value for key, value in tree.items() if key in Config.model_fields}
    blocks = {key: _mapping(key, value, report) for key, value in tree.items() if key not in today}
    default = blocks.pop("default", None)
    if _size(default) * len(blocks) > MOST_VALUES:
        limit = f"over {MOST_VALUES:,} keys and values, which is the limit"
        report.add(
            _key(tree, "default"), f"Repeated for each behaviour, 'default' makes {limit}.", fatal=True
        )
        return today
    if default is not None:
        today["default_settings"] = _behavior({}, default, report)
    today["behaviors"] = {name: _behavior(own, default or {}, report) for name, own in blocks.items()}
    return today


def _size(tree: Any) -> int:
    if isinstance(tree, Mapping):
        return sum(2 + _size(value) for value in tree.values())
    return sum(1 + _size(item) for item in tree) if isinstance(tree, list) else 0


def _behavior(own: Tree, default: Tree, report: Report) -> Tree:
    """A section of its own, such as `reward_signals`, replaces the default's whole."""
    flat = {key: value for key, value in default.items() if key not in own} | own
    trainer = TRAINERS.get(str(flat.get("trainer") or flat.get("trainer_type") or "ppo"))
    hyperparameters: Tree = {}
    network: Tree = {}
    memory: Tree = {}
    signals: Tree = {}
    behavior: Tree = {}
    remembers, is_curious = (_is_on(flat, switch, report) for switch in _SWITCHES)
    for key, value in flat.items():
        if key in _HYPERPARAMETERS:
            if trainer is None or key in trainer.model_fields:
                hyperparameters[key] = value
            elif key in own:
                report.stray(key, trainer.model_fields, trainer.home)
        elif key in MemorySettings.model_fields:
            memory[key] = value
            if key in own and not remembers:
                report.add(key, f"{key!r} has no effect without use_recurrent: true.")
        elif key in NetworkSettings.model_fields:
            network[key] = value
        elif key == "gamma":
            signals["extrinsic"] = {key: value}
        elif key in _CURIOSITY:
            signals.setdefault("curiosity", {})[renamed(key, _CURIOSITY[key])] = value
            if key in own and not is_curious:
                report.add(key, f"{key!r} has no effect without use_curiosity: true.")
        elif key in _RENAMED or key in BehaviorSettings.model_fields:
            behavior[renamed(key, _RENAMED.get(key, key))] = value
        elif key not in _SWITCHES:
            report.stray(key, _FLAT_KEYS, "a behaviour")
    curiosity = signals.pop("curiosity", {})
    if is_curious:  # it shared the one gamma, and its strength was 0.01 unless given
        signals["curiosity"] = {"strength": 0.01} | signals.setdefault("extrinsic", {}) | curiosity
    if signals:
        behavior["reward_signals"] = merged(signals, behavior.get("reward_signals") or {})
    if remembers:
        network["memory"] = memory
    return behavior | {"hyperparameters": hyperparameters, "network_settings": network}


def _is_on(flat: Tree, switch: str, report: Report) -> bool:
    word = str(flat.get(switch) or "false").lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        report.add(_key(flat, switch), f"{switch} must be true or false, not {word!r:.60}.", fatal=True)
    return word in ("true", "yes", "on", "1")


def _samplers(tree: Tree, report: Report) -> list[tuple[str, Tree]]:
    found = []
    for name, given in tree.items():
        if name == "resampling-interval":
            report.add(name, f"{name!r} is ignored: a value is drawn each time the scene asks for one.")
            continue
        parameters = _mapping(name, given, report)
        kind = _key(parameters, "sampler-type" if "sampler-type" in parameters else "sampler_type")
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
    threshold_key = renamed(_key(curriculum, "thresholds"), "threshold")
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
