"""A program that ends the kernel's players once the kernel is gone, even after `kill -9`.

Each line on its input lists the process groups to guard from then on. The system closes that pipe however
the kernel dies. It runs apart from the package, so it imports only the standard library.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import time

_TIDY_SECONDS = 0.3  # for Xvfb to remove its socket


def signal_group(leader: int, *, force: bool) -> None:
    """Ask a process and its descendants to end, or make them. Windows ends the process alone, at once."""
    with contextlib.suppress(OSError):  # they have ended already
        if sys.platform == "win32":
            os.kill(leader, signal.SIGTERM)
        else:
            os.killpg(leader, signal.SIGKILL if force else signal.SIGTERM)


def main() -> None:
    leaders: list[int] = []
    for line in sys.stdin:
        if line.endswith("\n"):  # half a number would be somebody else's process
            leaders = [int(word) for word in line.split()]
    for leader in leaders:
        signal_group(leader, force=False)
    if leaders:
        time.sleep(_TIDY_SECONDS)
    for leader in leaders:
        signal_group(leader, force=True)


if __name__ == "__main__":
    main()
