"""Writing a file whole or not at all."""

from __future__ import annotations

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from unitylab.data.errors import FileFormatError, UsageError


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A draft beside `path`, which takes its place only if the block ends well."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise UsageError(f"{target} is a folder. Give the name of a file inside it.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FileFormatError(f"Cannot write {target}: {error.strerror}. Choose another place.") from error
