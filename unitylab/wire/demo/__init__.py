"""Loading and saving demonstrations."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from unitylab.data.episodes import Episode, Episodes
from unitylab.data.errors import FileFormatError, SpecMismatchError, UsageError, warn
from unitylab.data.files import replacing
from unitylab.data.git_lfs import refuse_pointer
from unitylab.data.mismatch import require_fit
from unitylab.wire.demo.actuators import with_common_actions
from unitylab.wire.demo.reading import read_episodes
from unitylab.wire.demo.writing import write_episodes
from unitylab.wire.errors import WireError
from unitylab.wire.pixel_order import PixelOrder, require_pixel_order

MAX_FILE_BYTES = 2 * 2**30
_SIZE_LIMIT = f"the limit for one file is {MAX_FILE_BYTES >> 30} GiB"


def load_demo(path: str | os.PathLike[str], *, pixel_order: PixelOrder = "auto") -> Episodes:
    """The episodes in a `.demo` file, or in a folder's `.demo` files in the order of their names.

    Row t of an episode's actions is the answer to its observation t, whichever version of Unity's recorder
    made the file. A truncated file, or one with an odd record, branch or sensor, gives what is sound in it,
    with a warning. One with nothing sound is an error, but in a folder it is skipped with a warning.

    `pixel_order` is for uncompressed cameras and grids: "hwc" if Unity's package 3.0.0-exp.1 to 4.0.0
    recorded them, and "chw" if a later one did. By default the pictures decide, with a warning if they
    cannot.
    """
    require_pixel_order(pixel_order)
    source = _as_path(path, "load_demo(path)")
    try:
        return (_load_folder if source.is_dir() else _load_file)(source, pixel_order)
    except OSError as error:
        raise FileFormatError(f"Cannot read {source}: {error.strerror}. Check the path.") from error


def _load_file(file: Path, pixel_order: PixelOrder) -> Episodes:
    if not file.is_file():
        raise FileFormatError(
            f"There is no file at {file.absolute()}. Give a .demo file or a folder of them."
        )
    size = file.stat().st_size
    if size > MAX_FILE_BYTES:
        raise FileFormatError(f"{file} has {size:,} bytes, and {_SIZE_LIMIT}. Record in shorter sittings.")
    try:
        data = file.read_bytes()
        refuse_pointer(file, data, "a .demo file")
        episodes, notes = read_episodes(data, pixel_order)
    except WireError as error:
        where = "" if error.row is None else f" at record {error.row}"
        remedy = "Record it again, or fetch a fresh copy."
        raise FileFormatError(f"Cannot load {file}{where}: {error}. {remedy}") from error
    except OSError as error:
        raise FileFormatError(f"Cannot read {file}: {error.strerror}. Check its permissions.") from error
    for note in notes:
        warn(f"{file} {note}.")
    return episodes


def _load_folder(folder: Path, pixel_order: PixelOrder) -> Episodes:
    files = sorted(entry for entry in folder.iterdir() if entry.suffix.lower() == ".demo")
    if not files:
        raise FileFormatError(
            f"There is no .demo file in {folder}. Give the folder that directly holds them."
        )
    loaded: dict[Path, Episodes] = {}
    problems = []
    for file in files:
        try:
            loaded[file] = _load_file(file, pixel_order)
        except FileFormatError as error:
            problems.append(str(error))
    if not loaded:
        raise FileFormatError("\n  ".join([f"No .demo file in {folder} can be used.", *problems]))
    loaded, strays = _of_one_game(loaded)
    for problem in [*problems, *strays]:
        warn(f"Skipped a file. {problem}")
    first = next(iter(loaded.values()))
    return Episodes([episode for episodes in loaded.values() for episode in episodes], first.spec, first.name)


def _of_one_game(loaded: dict[Path, Episodes]) -> tuple[dict[Path, Episodes], list[str]]:
    """The recordings that share a spec, and how each other one differs. Raises unless they are most."""
    alike: dict[object, list[Path]] = {}
    for file, episodes in loaded.items():
        shapes, actions = [seen.shape for seen in episodes.spec.observation_specs], episodes.spec.action_spec
        alike.setdefault((*shapes, actions.continuous_size, actions.discrete_size), []).append(file)
    for files in alike.values():
        loaded = loaded | dict(zip(files, with_common_actions([loaded[file] for file in files]), strict=True))
    sizes = {file: (key, loaded[file].spec.action_spec) for key, files in alike.items() for file in files}
    counts = Counter(sizes.values())
    usual = max(loaded, key=lambda file: counts[sizes[file]])
    strays = []
    for file, episodes in loaded.items():
        try:
            require_fit(str(usual), loaded[usual].spec, str(file), episodes.spec)
        except SpecMismatchError as error:
            if 2 * counts[sizes[usual]] <= len(loaded):
                raise
            strays.append(f"{file} is unlike the other recordings in its folder. {error}")
    return {file: episodes for file, episodes in loaded.items() if sizes[file] == sizes[usual]}, strays


def save_demo(episodes: Episodes | Episode | Iterable[Episode], path: str | os.PathLike[str]) -> None:
    """Write episodes as one `.demo` file in the format of today's Unity recorder.

    The file appears whole or not at all. It keeps `rewards` as shaped, and of their terms only `group`.
    """
    target = _as_path(path, "save_demo(episodes, path)").resolve()
    episodes = _gathered(episodes)
    try:
        with replacing(target) as file:
            write_episodes(file, episodes, target.stem)
            if file.tell() > MAX_FILE_BYTES:
                raise WireError(f"they take {file.tell():,} bytes, and {_SIZE_LIMIT}")
    except WireError as error:
        raise UsageError(
            f"Cannot save these episodes: {error}. Leave some out, with filter or a slice."
        ) from error


def _as_path(path: object, call: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"In {call}, path must be a string or a Path, not {type(path).__name__}.")
    return Path(path).expanduser()


def as_episodes(demos: object) -> Episodes:
    """From the path of a `.demo` file or folder, an episode, several, or a recording by `ul.play`."""
    return load_demo(demos) if isinstance(demos, str | os.PathLike) else _gathered(demos)


def _gathered(demos: object) -> Episodes:
    given = getattr(demos, "episodes", demos)
    items: list[Any] = list(given) if isinstance(given, Iterable) else [given]
    if not items:
        raise UsageError("There are no episodes. Record at least one episode, with ul.rollout for example.")
    if not all(isinstance(item, Episode) for item in items):
        raise UsageError(f"This takes episodes, such as those of ul.rollout, not {demos!r:.80}.")
    return given if isinstance(given, Episodes) else Episodes(items)
