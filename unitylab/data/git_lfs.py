"""Unity projects often keep recordings and models in Git LFS. A clone without it holds only pointers."""

from pathlib import Path

from unitylab.data.errors import FileFormatError


def refuse_pointer(path: Path, data: bytes, kind: str) -> None:
    """`data` is the start of the file, and `kind` what it should be, as in "a .demo file"."""
    if data.startswith(b"version https://git-lfs.github.com/spec/"):
        raise FileFormatError(
            f"{path} is not {kind}, but Git LFS's pointer to one. Run `git lfs pull` in its repository."
        )
