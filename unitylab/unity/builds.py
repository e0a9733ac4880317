"""From the path that a user types to a Unity build's executable, and whether it has been rebuilt."""

from __future__ import annotations

import contextlib
import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from unitylab.data.errors import UsageError

_ENDINGS = {"Linux": (".x86_64", ".x86"), "macOS": (".app",), "Windows": (".exe",)}
BUILD_ENDINGS = tuple(ending for endings in _ENDINGS.values() for ending in endings)
_FIRST_BYTES = {
    "Linux": (b"\x7fELF",),
    "macOS": (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"),
    "Windows": (b"MZ",),
}
# Timers, recordings and logs: a running game writes these among its own data.
_OUTPUT_FOLDERS = {"ml-agents", "demonstrations", "logs"}
_OUTPUT_ENDINGS = (".log", ".txt", ".csv", ".tsv", ".json", ".jsonl", ".demo", ".png", ".jpg", ".ds_store")

Stamp = frozenset[tuple[str, int, int]]


def this_system() -> str:
    return {"darwin": "macOS", "win32": "Windows"}.get(sys.platform, "Linux")


def find_executable(build: str | os.PathLike[str]) -> Path:
    """`build` is the executable or app, with any system's ending or none, or a folder with one build."""
    path, here = Path(os.path.expanduser(build)).absolute(), this_system()  # noqa: PTH111 (never raises)
    try:
        for system in sorted(_ENDINGS, key=lambda system: system != here):
            if executable := _find(path, system):
                _check_that_it_runs(executable, system)
                return executable.resolve()
    except OSError as error:
        raise UsageError(f"Cannot read the build at {path}: {error}.") from error
    tried = ", ".join(str(candidate) for candidate in _candidates(path, here))
    raise UsageError(
        f"No Unity build at {os.fspath(build)!r}. Tried {tried}. Give the path of the executable that Unity "
        "made, or of the folder that holds it."
    )


def stamp_of(executable: Path) -> Stamp:
    """Sizes and times of the build's files. The executable alone is often the same from build to build."""
    stamp = set()
    for file in _files_of(executable):
        with contextlib.suppress(OSError):  # not every build has every part
            status = file.stat()
            stamp.add((str(file), status.st_size, status.st_mtime_ns))
    return frozenset(stamp)


def _candidates(path: Path, system: str) -> list[Path]:
    bare = path.with_suffix("") if path.suffix.lower() in BUILD_ENDINGS else path
    named = [Path(f"{bare}{ending}") for ending in _ENDINGS[system]]
    is_exact = path.suffix.lower() in _ENDINGS[system]
    return list(dict.fromkeys([path, *named] if is_exact else [*named, bare]))


def _find(path: Path, system: str) -> Path | None:
    for candidate in _candidates(path, system):
        if executable := _executable_at(candidate, system):
            return executable
    if not path.is_dir():
        return None
    inside = [
        entry
        for entry in sorted(path.iterdir())
        if (entry.suffix.lower() in _ENDINGS[system] or Path(f"{entry}_Data").is_dir())
        and not entry.name.startswith(("UnityCrashHandler", "."))
    ]
    if len(inside) > 1:
        names = ", ".join(entry.name for entry in inside)
        raise UsageError(f"{path} holds several builds: {names}. Give the path of one.")
    return _executable_at(inside[0], system) if inside else None


def _executable_at(path: Path, system: str) -> Path | None:
    if path.is_file():
        return path
    if system != "macOS":
        return None
    # An app keeps the product's name inside when it is renamed.
    programs = path / "Contents" / "MacOS"
    choices = [programs / path.stem, *sorted(programs.glob("[!.]*"))]
    return next((choice for choice in choices if choice.is_file()), None)


def _check_that_it_runs(executable: Path, laid_out_for: str) -> None:
    with executable.open("rb") as file:
        start = file.read(4)
    here = this_system()
    otherwise = here if start.startswith(b"#!") else laid_out_for
    made_for = next((system for system, marks in _FIRST_BYTES.items() if start.startswith(marks)), otherwise)
    if made_for != here:
        raise UsageError(
            f"{executable} is a build for {made_for}, and this is {here}. In Unity, choose {here} as the "
            "target platform and build again."
        )
    if here != "Windows" and not os.access(executable, os.X_OK):
        raise UsageError(
            f"{executable} has no permission to execute, which zip files and uploads often lose. "
            f"Run: chmod +x {shlex.quote(str(executable))}"
        )


def _files_of(executable: Path) -> Iterator[Path]:
    yield executable
    beside = executable.parent
    if beside.parts[-2:] == ("Contents", "MacOS"):
        data = {beside.parent}
    else:
        data = {beside / f"{executable.stem}_Data", beside / f"{executable.name}_Data"}
        yield from (beside / "GameAssembly.so", beside / "GameAssembly.dll")  # the scripts, under IL2CPP
    for top in data:
        for folder, folders, files in os.walk(top):
            folders[:] = [name for name in folders if name.lower() not in _OUTPUT_FOLDERS]
            yield from (Path(folder, name) for name in files if not name.lower().endswith(_OUTPUT_ENDINGS))
