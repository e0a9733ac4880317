"""Describe .demo files, and point out what is odd about them."""

from __future__ import annotations

import argparse
import warnings
from pathlib import Path

from unitylab.data.errors import FileFormatError
from unitylab.data.statistics.demos import remarks_on
from unitylab.data.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="FILE", help="a .demo file, or a folder of them"
    )


def run(options: argparse.Namespace) -> None:
    files = [file for path in options.paths for file in _demos_in(path) or [path]]
    unusable = sum(not _describe(file) for file in files)
    if unusable:
        raise FileFormatError(f"{unusable} of {len(files)} cannot be used.")


def _demos_in(path: Path) -> list[Path]:
    return sorted(file for file in path.iterdir() if file.suffix.lower() == ".demo") if path.is_dir() else []


def _describe(file: Path) -> bool:
    """Print what the file holds, and return whether it can be used."""
    from unitylab.wire.demo import load_demo

    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            episodes = load_demo(file)
        except FileFormatError as error:
            _show(str(file), [f"! {error}"])
            return False
    remarks = [*(str(warning.message) for warning in warned), *remarks_on(episodes)]
    _show(
        str(file),
        [f"{episodes.name}: {episodes!r}", str(episodes.spec), *(f"! {remark}" for remark in remarks)],
    )
    return True


def _show(title: str, lines: list[str]) -> None:
    # Names come from the file, and a terminal would obey any control characters in them.
    for line in [title, *(f"  {line}" for line in lines)]:
        print(printable(line))
