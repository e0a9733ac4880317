"""Writing a file whole or not at all."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from unitylab.data.errors import FileFormatError, UsageError

DRAFTS = f".{'?' * 32}.tmp"  # a pattern for what a kill leaves of a file that was being written
_ACL = "system.posix_acl_access"


class NotReplacedError(FileFormatError):
    """The new file is whole, at `kept`, but could not take the old one's place."""

    kept: Path
    cause: str


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A draft beside `path`, which takes its place and its permissions only if the block ends well."""
    target = Path(path).expanduser().resolve()
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        if target.is_dir():
            raise UsageError(f"{target} is a folder. Give the name of a file inside it.")
        if target.exists() and not target.is_file():
            raise UsageError(f"{target} is a device or a pipe. Give the name of an ordinary file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        old = target.stat() if target.exists() and sys.platform != "win32" else None
        # Private from its first moment: whoever has opened a file can go on reading it after a chmod.
        mode = old.st_mode & 0o600 if old else 0o666
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                if old:
                    _copy_permissions(target, old, file.fileno())
                os.fsync(file.fileno())
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise FileFormatError(f"Cannot write {target}: {error.strerror}. Choose another place.") from error

    if target.exists() and not os.access(target, os.W_OK):  # a rename would not ask
        raise _kept_beside(target, draft, "it is read-only")
    try:
        os.replace(draft, target)  # noqa: PTH105
    except OSError as error:  # as on Windows, while Unity or a viewer has the file open
        cause = f"another program may have it open ({error.strerror or error})"
        raise _kept_beside(target, draft, cause) from error


def _copy_permissions(target: Path, old: os.stat_result, draft: int) -> None:
    """Whatever the system refuses leaves the draft more private, and never less."""
    if sys.platform == "win32":
        return
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with contextlib.suppress(OSError):
            os.fchown(draft, owner, group)
    mode, same_group = old.st_mode & 0o777, os.fstat(draft).st_gid == old.st_gid
    if not same_group:  # it and everyone else get only what both had
        common = mode >> 3 & mode & 0o7
        mode = mode & 0o700 | common << 3 | common
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.removexattr(draft, _ACL)  # what the folder hands down to new files
        if same_group:
            with contextlib.suppress(OSError):
                os.setxattr(draft, _ACL, os.getxattr(target, _ACL))
    with contextlib.suppress(OSError):  # a memory stick has no permissions
        os.fchmod(draft, mode)


def _kept_beside(target: Path, draft: Path, cause: str) -> NotReplacedError:
    """Gives the draft a free name such as `Ball.new.onnx`, and returns the error that says so."""
    labels = itertools.chain(["new"], (f"new-{number}" for number in itertools.count(2)))
    names = (target.with_name(f"{target.stem}.{label}{target.suffix}") for label in labels)
    with contextlib.suppress(OSError):  # then it stays under the name that it has
        draft = draft.rename(next(name for name in names if not name.exists()))
    error = NotReplacedError(
        f"Cannot replace {target}: {cause}. The new file is safe in {draft}. Use that one, or free the old "
        "one and save again."
    )
    error.kept, error.cause = draft, cause
    return error
