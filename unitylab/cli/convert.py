"""Write a configuration file of any age in today's layout."""

from __future__ import annotations

import argparse
from pathlib import Path

from unitylab.data.errors import UsageError
from unitylab.experiments.run.console import plain_warnings, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="the YAML file to read")
    parser.add_argument("new", type=Path, metavar="NEW", help="the YAML file to write")
    parser.add_argument("--curriculum", metavar="PATH", help="the old layout's curriculum file or folder")
    parser.add_argument("--sampler", metavar="PATH", help="the old layout's sampler file")
    parser.add_argument("--force", action="store_true", help="overwrite NEW if it exists")


def run(options: argparse.Namespace) -> None:
    from unitylab.experiments.config.reading import read_config

    if options.new.expanduser().is_file() and not options.force:
        raise UsageError(f"{options.new} exists already. Choose another name, or add --force.")
    with plain_warnings():
        config = read_config(options.old, curriculum=options.curriculum, sampler=options.sampler)
        config.save(options.new, overwrite=options.force)
    say(f"Wrote {options.new}.")
