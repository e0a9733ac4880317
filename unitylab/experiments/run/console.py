"""What a run prints."""

from __future__ import annotations

import contextlib
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from unitylab.data.errors import UnityLabWarning
from unitylab.data.text import printable


def say(line: str) -> None:
    with contextlib.suppress(BrokenPipeError):  # Ctrl-C also ends a `| tee`, and must not end the saving
        print(printable(line), flush=True)


@contextlib.contextmanager
def plain_warnings() -> Iterator[None]:
    """A line of our source means nothing to someone at a terminal."""
    said: set[str] = set()
    with warnings.catch_warnings():
        usual = warnings.showwarning

        def show(message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
            if not issubclass(category, UnityLabWarning):
                usual(message, category, *place, **more)
            elif str(message) not in said:
                said.add(str(message))
                print("Warning:", "\n".join(map(printable, str(message).splitlines())), file=sys.stderr)

        warnings.simplefilter("always", UnityLabWarning)
        warnings.showwarning = show
        yield
