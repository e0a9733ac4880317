"""Write UnityLab.cs, which names a Unity game's rewards and observations, into a folder."""

from __future__ import annotations

import argparse
from importlib import resources
from pathlib import Path

from unitylab.data.errors import FileFormatError, UsageError
from unitylab.data.files import replacing

NAME = "UnityLab.cs"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="a Unity project, or a folder under its Assets")
    parser.add_argument("--force", action="store_true", help=f"replace a {NAME} that differs from this one")


def run(options: argparse.Namespace) -> None:
    source = resources.files("unitylab.unity.companion").joinpath(NAME).read_bytes()
    try:
        folder = options.folder.expanduser().absolute()
        assets = _assets_of(folder)
        path = _place_in(folder, assets)
        # Git and editors change line endings.
        if path.exists() and path.read_bytes().splitlines() != source.splitlines() and not options.force:
            raise UsageError(f"{path} is another version, or has been edited. To replace it, add --force.")
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileFormatError(f"Cannot write {NAME} into {options.folder}: {error}.") from error
    with replacing(path) as file:
        file.write(source)
    print(f"Wrote {path}." + " That is in no Unity project: move it under one's Assets." * (not assets))
    print("Add the component Unity Lab to your agent's prefab, and name its rewards:")
    print('this.AddReward("goal", 1f);')


def _assets_of(folder: Path) -> Path | None:
    around = [one for one in (folder, *folder.parents) if one.name == "Assets"]
    return next((one for one in (*reversed(around), folder / "Assets") if one.is_dir()), None)


def _place_in(folder: Path, assets: Path | None) -> Path:
    """Unity compiles only what is under Assets, and two copies of the file would not compile at all."""
    if assets is None:
        return folder / NAME
    return min(assets.rglob(NAME), default=(folder if folder.is_relative_to(assets) else assets) / NAME)
