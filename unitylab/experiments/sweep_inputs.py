"""The user's files that a run read: modules, demonstrations, builds. A kept run depends on them."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shlex
import sys
import sysconfig
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unitylab.unity.builds import stamp_of

_NOT_THE_USERS = (
    sysconfig.get_path("stdlib"),
    str(Path(__file__).parents[1]),
    "/proc",
    "/sys",
    "/dev",
    "/etc",
)
_LIBRARIES_AND_CACHES = {"site-packages", "dist-packages", "__pycache__", ".cache"}
_BUILD = "build:"  # before the hash of a whole Unity build


class Inputs:
    """Watches this process for the rest of its life, through Python's audit events."""

    def __init__(self) -> None:
        self._home = Path.cwd()
        self._read: dict[Path, str | None] = {}
        self._written: set[Path] = set()
        self._hashing = threading.local()
        sys.addaudithook(self._notice)

    def hashes(self) -> dict[str, str]:
        """Paths within the working folder are relative, so that a project can be moved."""
        return {
            (path.relative_to(self._home) if path.is_relative_to(self._home) else path).as_posix(): digest
            for path, digest in list(self._read.items())
            if digest and path not in self._written and path.exists()
        }

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._note(arguments[0], writing=bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))
        elif event == "exec":  # an import may never open the source, only its compiled copy
            self._note(getattr(arguments[0], "co_filename", None), writing=False)
        elif event == "os.rename":
            self._note(arguments[1], writing=True)
        elif event == "subprocess.Popen" and "--mlagents-port" in str(arguments[1]):
            executable = Path(arguments[0] or _program_in(arguments[1]))
            self._read[executable] = _hash_of_build(executable)

    def _note(self, name: Any, writing: bool) -> None:
        if not isinstance(name, str | bytes | os.PathLike) or getattr(self._hashing, "now", False):
            return
        path = Path(os.fsdecode(name)).absolute()
        if not _LIBRARIES_AND_CACHES.isdisjoint(path.parts) or any(map(path.is_relative_to, _NOT_THE_USERS)):
            return
        if writing:
            self._written.add(path)
        elif path not in self._read:
            self._hashing.now = True
            self._read[path] = _hash_of(path)  # now, since it may be edited while the run goes on
            self._hashing.now = False


def unchanged(hashes: Mapping[str, str], known: dict[str, str | None]) -> bool:
    """`known` remembers today's hashes, since the runs of a sweep mostly read the same files."""
    for name in hashes.keys() - known.keys():
        known[name] = (_hash_of_build if hashes[name].startswith(_BUILD) else _hash_of)(Path(name))
    return all(known[name] == digest for name, digest in hashes.items())


def _program_in(command: str) -> str:
    """On Windows the event has the command as one line."""
    return shlex.split(command, posix=False)[0].strip('"')


def _hash_of_build(executable: Path) -> str:
    files = sorted((Path(name).name, size, time) for name, size, time in stamp_of(executable))
    return _BUILD + hashlib.sha256(ascii(files).encode()).hexdigest()


def _hash_of(path: Path) -> str | None:
    with contextlib.suppress(OSError, ValueError):
        if path.is_file():  # reading a pipe would hang
            total = hashlib.sha256()
            with path.open("rb") as file:
                while chunk := file.read(2**20):
                    total.update(chunk)
            return total.hexdigest()
    return None
