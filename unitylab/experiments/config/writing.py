"""A configuration as YAML in today's layout.

`every` is a configuration as plain data with all its settings, and `chosen` has those that were set.
"""

from __future__ import annotations

from typing import Any

import yaml

from unitylab.experiments.config.yaml_tree import Tree


def full_yaml(every: Tree) -> str:
    tree = {key: value for key, value in every.items() if key != "left_out"}
    why = against_default_settings(every, short=False)
    notes = _notes(every, why, every["default_settings"])
    return notes + _dumped(_without_default(tree) if why else tree, escaped=True)


def short_yaml(every: Tree, chosen: Tree) -> str:
    why = against_default_settings(every, short=True)
    default = every["default_settings"]
    tree: Tree = {"default_settings": default and _behavior(default, chosen["default_settings"], None)}
    notes = _notes(every, why, tree["default_settings"])
    tree["behaviors"] = {
        name: _behavior(own, chosen["behaviors"][name], None if why else default)
        for name, own in every["behaviors"].items()
    }
    tree["environment_parameters"] = (
        {
            name: _parameter(name, parameter["curriculum"])
            for name, parameter in chosen.get("environment_parameters", {}).items()
        }
        if every["environment_parameters"]
        else None
    )
    tree |= {key: value for key, value in chosen.items() if key not in (*tree, "left_out")}
    tree = _without_default(tree) if why else tree
    sections = [_dumped({key: value}) for key, value in tree.items() if value]
    return notes + ("\n".join(sections) or "behaviors: {}\n")


def against_default_settings(every: Tree, *, short: bool) -> str:
    """Why a file with these `default_settings` would not mean the same, or nothing."""
    default, behaviors = every["default_settings"], every["behaviors"].values()
    if not default:
        return ""
    if every.get("left_out"):
        return "it would train the behaviours that are left out"
    if any(default["reward_signals"].keys() - own["reward_signals"].keys() for own in behaviors):
        return "it would add reward signals to a behaviour"
    # A run's record keeps them all the same, since a behaviour may have trained by them.
    if short and any(default["hyperparameters"].keys() - own["hyperparameters"].keys() for own in behaviors):
        return "ML-Agents would pass its hyperparameters to another kind of trainer"
    return ""


def _without_default(tree: Tree) -> Tree:
    # A file that lists no behaviour would train every one with ML-Agents' defaults.
    return tree | {
        "default_settings": None,
        "behaviors": tree["behaviors"] or {"default": tree["default_settings"]},
    }


def _notes(every: Tree, why: str, default: Tree | None) -> str:
    """Comments that keep what the settings below them cannot say."""
    lines = [f"{name!a} is left out, as its section could not be used." for name in every.get("left_out", ())]
    if why:
        lines.append(f"default_settings is left out: {why}.")
        lines.append("To train a behaviour that is not listed, list it with these settings:")
        lines += [f"    {line}" for line in _dumped(default, escaped=True).splitlines()]
    return "".join(f"# {line}\n" for line in lines) + "\n" * bool(lines)


def _dumped(tree: Any, *, escaped: bool = False) -> str:
    """`escaped` text is ASCII, which any console can print."""
    return str(yaml.safe_dump(tree, sort_keys=False, allow_unicode=not escaped))


def _behavior(every: Tree, chosen: Tree, default: Tree | None) -> Tree:
    own = _differences(every, chosen, default) if default else _pruned(chosen)
    return {"trainer_type": every["trainer_type"]} | own  # ML-Agents needs it beside hyperparameters


def _differences(every: Tree, chosen: Tree, default: Tree) -> Tree:
    """What a section must say, given that it inherits the rest."""
    found = {}
    for key, value in every.items():
        inherited = default.get(key)
        if isinstance(value, dict) and isinstance(inherited, dict):
            if inner := _differences(value, chosen.get(key) or {}, inherited):
                found[key] = inner
        elif isinstance(value, dict):
            found[key] = _pruned(chosen.get(key, value))
        elif key not in default or value != inherited:
            found[key] = value
    return found


def _pruned(chosen: Tree) -> Tree:
    """Less the empty sections that say nothing. An empty `memory` or reward signal does say something."""
    silent = ["hyperparameters"] + ["network_settings"] * (chosen.get("encoding_size") is None)
    inner = {key: _pruned(value) if isinstance(value, dict) else value for key, value in chosen.items()}
    return {key: value for key, value in inner.items() if value is not None and (value or key not in silent)}


def _parameter(name: str, lessons: list[Tree]) -> Any:
    lessons = [{"name": ""} | _pruned(lesson) | {"value": _value(lesson["value"])} for lesson in lessons]
    is_plain = lessons == [{"name": name, "value": lessons[0]["value"]}]
    return lessons[0]["value"] if is_plain else {"curriculum": lessons}


def _value(sampler: Tree) -> Any:
    parameters = sampler["sampler_parameters"]
    is_number = sampler["sampler_type"] == "constant" and parameters.get("seed", -1) == -1
    return parameters.get("value", 0.0) if is_number else sampler
