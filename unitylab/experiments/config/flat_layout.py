"""The flat layout of ML-Agents up to 0.16: a `default` block, and a block of changes for each behaviour."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from unitylab.experiments.config.schema import (
    TRAINERS,
    BehaviorSettings,
    Config,
    MemorySettings,
    NetworkSettings,
)
from unitylab.experiments.config.sections import Report, checked, merged
from unitylab.experiments.config.trainers import against_trainer
from unitylab.experiments.config.yaml_tree import MOST_DEPTH, MOST_VALUES, Tree, key_in, renamed

_HYPERPARAMETERS = {key: None for trainer in TRAINERS.values() for key in trainer.model_fields}
_CURIOSITY = {"curiosity_strength": "strength", "curiosity_enc_size": "encoding_size"}
_RENAMED = {"trainer": "trainer_type", "pretraining": "behavioral_cloning"}
_RENAMED_IN_SELF_PLAY = {"play_against_current_self_ratio": "play_against_latest_model_ratio"}
_SWITCHES = ("use_recurrent", "use_curiosity")
_NESTED = {"hyperparameters", "network_settings"}
_FLAT_ONLY = {*_HYPERPARAMETERS, *NetworkSettings.model_fields, *MemorySettings.model_fields}
_FLAT_ONLY |= {*_CURIOSITY, *_RENAMED, *_SWITCHES, "gamma"}
_FLAT_KEYS = sorted(_FLAT_ONLY | BehaviorSettings.model_fields.keys())
_MOST_REASONS = 5


def is_flat(tree: Tree) -> bool:
    """A flat file stays one when a section in today's layout has been pasted into it."""
    if "behaviors" in tree or "default_settings" in tree:
        return False
    blocks = [b for name, b in tree.items() if name not in Config.model_fields and isinstance(b, Mapping)]
    if any("trainer" in block and not block.keys() & _NESTED for block in blocks):
        return True
    keys = {key for block in blocks for key in block}
    return bool(keys.intersection(_FLAT_KEYS)) and not keys & _NESTED


def nested(tree: Tree, report: Report) -> Tree:
    """The file in today's layout. ML-Agents read only the blocks that a game needed, so a block that
    cannot be used goes to `report.left_out`, and costs no other."""
    today = {key: value for key, value in tree.items() if key in Config.model_fields}
    blocks = {name: _followed(tree, block) for name, block in tree.items() if name not in today}
    default = blocks.get("default") or {}
    if not isinstance(default, Mapping):
        report.add(key_in(tree, "default"), "'default' needs `key: value` lines, indented.", fatal=True)
        return today
    if _is_too_large(blocks, default):
        limit = f"over {MOST_VALUES:,} keys and values, which is the limit"
        report.add(
            key_in(tree, "default"), f"Repeated for each behaviour, 'default' makes {limit}.", fatal=True
        )
        return today
    behaviors = {}
    for name, block in blocks.items():
        apart = Report(warnings=report.warnings, forgiving=True)
        if name == "default":  # its other keys may be meant for the blocks that inherit them
            block = {key: value for key, value in default.items() if key == "gamma"}
        behavior = _checked_behavior(name, {} if block is None else block, default, apart)
        if apart.errors:
            report.left_out[name] = " ".join(list(apart.errors)[:_MOST_REASONS])
        else:
            behaviors[name] = behavior
    taken = {key for behavior in behaviors.values() for key in behavior["hyperparameters"]}
    for key in default if "default" in behaviors else ():
        if key in _HYPERPARAMETERS and key not in taken:
            report.add(key, f"{key!r} has no effect, as no trainer in this file has it.")
    return today | {"default_settings": behaviors.pop("default", None), "behaviors": behaviors}


def _followed(tree: Tree, block: Any) -> Any:
    """`Goalie: Striker` gives one behaviour the block of another."""
    for _ in range(MOST_DEPTH):
        if not (isinstance(block, str) and block in tree):
            break
        block = tree[block]
    return block


def _is_too_large(blocks: Tree, default: Any) -> bool:
    total, inherited = 0, _size(default)
    for name, block in blocks.items():
        total += 0 if name == "default" else inherited + _size(block)
        if total > MOST_VALUES:
            return True
    return False


def _size(tree: Any) -> int:
    if isinstance(tree, Mapping):
        return sum(2 + _size(value) for value in tree.values())
    return sum(1 + _size(item) for item in tree) if isinstance(tree, list) else 0


def _checked_behavior(name: str, own: Any, default: Mapping[str, Any], report: Report) -> Tree:
    if not isinstance(own, Mapping):
        needs = "`key: value` lines, indented below it, or the name of a section that has them"
        report.add(name, f"{name!r:.60} needs {needs}.", fatal=True)
        return {}
    own = _with_keys(_RENAMED, own, report)
    # A section of its own, such as `reward_signals`, replaces the default's whole.
    flat = {
        key: value for key, value in _with_keys(_RENAMED, default, report).items() if key not in own
    } | own
    if why := against_trainer(flat.get("trainer_type")):
        report.add(None, why, fatal=True)
        return {}
    behavior = _behavior(flat, own, report)
    checked(BehaviorSettings, behavior, report, under=[name])
    return behavior


def _with_keys(names: Mapping[str, str], block: Mapping[str, Any], report: Report) -> Tree:
    """Under today's names."""
    result = {}
    for key, value in block.items():
        if names.get(key) in block:
            report.add(key, f"{key!r} is ignored beside {names[key]!r}, which is its name today.")
        else:
            result[renamed(key, names.get(key, key))] = value
    return result


def _behavior(flat: Tree, own: Tree, report: Report) -> Tree:
    trainer = TRAINERS.get(str(flat.get("trainer_type") or "ppo").lower())
    hyperparameters: Tree = {}
    network: Tree = {}
    memory: Tree = {}
    behavior: Tree = {}
    remembers = _is_on(flat, "use_recurrent", report)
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
            network[key] = "simple" if (key, value) == ("vis_encode_type", "default") else value
        elif key == "self_play" and isinstance(value, Mapping):
            behavior[key] = _with_keys(_RENAMED_IN_SELF_PLAY, value, report)
        elif key in BehaviorSettings.model_fields:
            if value is not None:
                behavior[key] = value
        elif key not in (*_SWITCHES, *_CURIOSITY, "gamma"):
            report.stray(key, _FLAT_KEYS, "a behaviour")
    if signals := _signals(flat, own, report):
        behavior["reward_signals"] = signals
    if remembers:
        network["memory"] = memory
    return dict(merged({"hyperparameters": hyperparameters, "network_settings": network}, behavior))


def _signals(flat: Tree, own: Tree, report: Report) -> Any:
    """Before `reward_signals` there were one `gamma` and three keys for curiosity. They fill its gaps."""
    gamma = {key: value for key, value in flat.items() if key == "gamma"}
    curiosity = {renamed(key, _CURIOSITY[key]): value for key, value in flat.items() if key in _CURIOSITY}
    given = flat.get("reward_signals") or {}
    if not isinstance(given, Mapping):
        return given
    older: Tree = {"extrinsic": gamma} if gamma and (not given or "extrinsic" in given) else {}
    if _is_on(flat, "use_curiosity", report):
        older["curiosity"] = {"strength": 0.01} | gamma | curiosity
        if not given:
            older["extrinsic"] = gamma
    signals = merged(older, {name: {} if signal is None else signal for name, signal in given.items()})
    for key, value in own.items():
        if key in _CURIOSITY and "curiosity" not in older:
            report.add(key, f"{key!r} has no effect without use_curiosity: true.")
        elif key in _CURIOSITY or key == "gamma":
            signal = signals.get("extrinsic" if key == "gamma" else "curiosity")
            if not isinstance(signal, Mapping) or signal.get(_CURIOSITY.get(key, key)) != value:
                report.add(key, f"{key!r} is overruled by reward_signals. Set it there.")
    return {name: signal if name == "extrinsic" else _sized(signal) for name, signal in signals.items()}


def _sized(signal: Any) -> Any:
    """With its `encoding_size` as today's `hidden_units`."""
    if not isinstance(signal, Mapping) or "network_settings" in signal or "encoding_size" not in signal:
        return signal
    rest = dict(signal)
    key = key_in(rest, "encoding_size")
    network = {renamed(key, "hidden_units"): rest.pop(key)}
    return rest | {renamed(key, "network_settings"): network}


def _is_on(flat: Tree, switch: str, report: Report) -> bool:
    word = str(flat.get(switch) or "false").lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        report.add(key_in(flat, switch), f"{switch} must be true or false, not {word!r:.60}.", fatal=True)
    return word in ("true", "yes", "on", "1")
