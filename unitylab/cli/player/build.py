"""A script that stands where a Unity build would, for tools that launch a build by its path."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from unitylab.data.errors import UsageError

_HEADING = b"#!/bin/sh\n# Written by `unitylab player --write-build`.\n"


def write_build(path: Path, arguments: Sequence[str]) -> Path:
    """Write an executable that runs `unitylab player` with `arguments`, followed by its own."""
    if os.name != "posix":
        raise UsageError(
            'Windows cannot run this kind of build. Use ul.open("editor") and --mlagents-port 5004.'
        )
    path = path.expanduser()
    command = shlex.join([sys.executable, "-m", "unitylab", "player", *arguments])
    try:
        if path.exists() and not _is_ours(path):
            raise UsageError(f"{path} exists, and this command did not write it. Choose another path.")
        path.parent.mkdir(parents=True, exist_ok=True)
        # With exec, the process that the launcher watches and ends is the player itself.
        path.write_bytes(_HEADING + os.fsencode(f'exec {command} "$@"\n'))
        path.chmod(path.stat().st_mode | 0o111)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error
    return path


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_HEADING)) == _HEADING
