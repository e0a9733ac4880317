"""Serve a built-in scene as a Unity player would."""

from __future__ import annotations

import argparse
import contextlib
import functools
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from unitylab.cli.player.build import write_build
from unitylab.data.errors import UnityLabError, UsageError
from unitylab.scenes.registry import SCENES, scene_named
from unitylab.scenes.worlds import environment_for

HIGHEST_PORT = 65535


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scene", help=", ".join(SCENES))
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--mlagents-port", type=int, metavar="N", help="the local port on which Python listens")
    task.add_argument(
        "--write-build",
        type=Path,
        metavar="PATH",
        help="write an executable that starts this player, for ul.open or mlagents-learn --env",
    )
    parser.add_argument("--agents", type=int, metavar="N", help="by default, as many as in Unity's scene")
    parser.add_argument("--no-notes", action="store_true", help="pose as a game without UnityLab.cs")
    unity = parser.add_argument_group("Unity's flags", "Any others are noted in the log and ignored.")
    unity.add_argument(
        "-logFile",
        "-logfile",
        dest="log",
        nargs="?",
        const="-",
        default="-",
        metavar="PATH",
        help="- is stdout",
    )
    unity.add_argument("-nographics", "-batchmode", action="store_true", help="no effect: there is no window")
    parser.set_defaults(unknown=[])


def run(options: argparse.Namespace) -> None:
    if options.write_build:
        _write_build(options)
        return
    from unitylab.cli.player.serving import serve

    with _open_log(options.log) as file:
        log = functools.partial(print, file=file, flush=True)
        if options.unknown:
            log(f"Ignored the arguments {shlex.join(options.unknown)}")
        if not 0 < options.mlagents_port <= HIGHEST_PORT:
            raise UsageError(f"--mlagents-port runs from 1 to {HIGHEST_PORT}, not {options.mlagents_port}.")
        serve(scene_named(options.scene), options.mlagents_port, options.agents, log, not options.no_notes)


def _write_build(options: argparse.Namespace) -> None:
    if options.unknown:
        raise UsageError(
            f"--write-build takes a scene, --agents and --no-notes, not {shlex.join(options.unknown)}."
        )
    # Refuse a wrong name or number now, while someone is looking.
    environment_for(scene_named(options.scene), options.agents).close()
    agents = [] if options.agents is None else ["--agents", str(options.agents)]
    path = write_build(options.write_build, [options.scene, *agents, *["--no-notes"] * options.no_notes])
    print(f"Wrote {path}. Give it to ul.open, or to mlagents-learn as --env.")


@contextlib.contextmanager
def _open_log(name: str) -> Iterator[TextIO]:
    if name == "-":
        yield sys.stdout
        return
    path = Path(name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("w", encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise UsageError(f"Cannot write the log {path}: {error.strerror}. Give another -logFile.") from error
    with file:
        try:
            yield file
        except UnityLabError as error:
            print(error, file=file)  # whoever launches a player discards what it prints
            raise
