"""Reading an ML-Agents configuration file."""

from __future__ import annotations

import os
from pathlib import Path

from unitylab.data.errors import FileFormatError
from unitylab.experiments.config.old_layouts import in_todays_layout
from unitylab.experiments.config.schema import Config
from unitylab.experiments.config.sections import Report, validated
from unitylab.experiments.config.yaml_tree import key_in, read_tree

File = str | os.PathLike[str]


def read_config(path: File, *, curriculum: File | None = None, sampler: File | None = None) -> Config:
    """The settings in an ML-Agents YAML file of any age, under today's key names.

    `curriculum` and `sampler` are the separate files that went with the old flat layout.
    """
    report = Report()
    tree = _read_mapping(path, report)
    lessons = None if curriculum is None else _read_curricula(Path(curriculum).expanduser(), report)
    samplers = None if sampler is None else _read_mapping(sampler, report)
    if "left_out" in tree:
        report.stray(key_in(tree, "left_out"), ["behaviors"], Config.home, fatal=True)
    tree = in_todays_layout(tree, lessons, samplers, report)
    if report.left_out and not (tree.get("behaviors") or tree.get("default_settings")):
        report.errors |= dict.fromkeys(report.left_out.values())  # nothing is left to train
        report.left_out.clear()
    return validated(Config, tree | {"left_out": report.left_out}, report)


def _read_mapping(path: File, report: Report) -> dict[str, object]:
    tree = read_tree(Path(path).expanduser(), report.add)
    if not tree:
        raise FileFormatError(f"{path} is empty. A configuration starts with `behaviors:`.")
    if not isinstance(tree, dict):
        raise FileFormatError(f"{path} is not a configuration: it should consist of `key: value` lines.")
    return tree


def _read_curricula(path: Path, report: Report) -> dict[str, object]:
    """By behaviour. The oldest are JSON files, each named after its behaviour."""
    if not path.is_dir():
        tree = _read_mapping(path, report)
        return {path.stem: tree} if "thresholds" in tree else tree
    files = sorted(f for f in path.iterdir() if f.suffix.lower() == ".json" and not f.name.startswith("."))
    if not files:
        raise FileFormatError(f"{path} has no .json files. A folder of curricula has one for each behaviour.")
    return {file.stem: _read_mapping(file, report) for file in files}
