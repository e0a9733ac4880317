"""Child processes that Interrupt spares, and that never outlive this Python."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from unitylab.data.errors import SimulationError
from unitylab.unity import watchdog

_REAP_SECONDS = 0.5
_TAIL_BYTES, _TAIL_LINES = 4000, 25
# Jupyter's Interrupt signals the kernel's whole process group, so children get one of their own.
_DETACHED: dict[str, Any] = {"start_new_session": True}
if sys.platform == "win32":
    _DETACHED = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}


class _Guard:
    """Tells one watchdog which processes to end if we die. It runs only while there are some."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._leaders: set[int] = set()
        self._watchdog: subprocess.Popen[bytes] | None = None

    def add(self, leader: int) -> None:
        with self._lock:
            self._leaders.add(leader)
            self._tell()

    def remove(self, leader: int) -> None:
        with self._lock:
            self._leaders.discard(leader)
            self._tell()

    def disown(self) -> None:
        """In a forked child, whose copy of the pipe would hide its parent's death from the watchdog."""
        if self._watchdog and self._watchdog.stdin:
            self._watchdog.stdin.close()
            self._watchdog.poll()
        self._lock, self._leaders, self._watchdog = threading.RLock(), set(), None

    def _tell(self) -> None:
        if self._watchdog and (not self._leaders or self._watchdog.poll() is not None):
            dismissed, self._watchdog = self._watchdog, None
            dismissed.kill()
            dismissed.communicate()
        if not self._leaders:
            return
        self._watchdog = self._watchdog or subprocess.Popen(
            [sys.executable, "-I", "-S", watchdog.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            **_DETACHED,
        )
        assert self._watchdog.stdin is not None
        self._watchdog.stdin.write(" ".join(map(str, self._leaders)).encode() + b"\n")


_guard = _Guard()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_guard.disown)


class Process:
    """A program together with whatever it starts. What it prints goes to the file `console`."""

    def __init__(self, command: Sequence[str], console: Path, **popen_options: Any) -> None:
        self.console, self._owner, self._ended = console, os.getpid(), False
        try:
            with console.open("ab") as output:
                self._popen = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    **_DETACHED,
                    **popen_options,
                )
        except OSError as error:
            raise SimulationError(
                f"Could not start {command[0]}: {error}. Check that it is a whole program, made for this "
                "computer's system and processor."
            ) from error
        self.pid = self._popen.pid
        try:
            _guard.add(self.pid)
        except BaseException:
            self._end_group()
            raise

    def exit_code(self) -> int | None:
        """None while it runs. A negative code is the signal that ended it."""
        code = self._popen.poll()
        if code is not None:
            self._end_group()  # now, before the system can give its number to another process
        return code

    def ask_to_quit(self) -> None:
        if self._is_ours():
            watchdog.signal_group(self.pid, force=False)

    def stop(self, grace_seconds: float) -> None:
        """Let it exit by itself for `grace_seconds`, then kill what is left."""
        try:
            self._wait(grace_seconds)
        finally:
            self._end_group()

    def _is_ours(self) -> bool:
        return not self._ended and self._owner == os.getpid()  # a forked child leaves its parent's alone

    def _wait(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._popen.wait(seconds)

    def _end_group(self) -> None:
        if self._is_ours():
            watchdog.signal_group(self.pid, force=True)
            self._wait(_REAP_SECONDS)
            _guard.remove(self.pid)
            self._ended = True


class PlayerProcess(Process):
    """Unity writes `log` itself. Earlier failures, such as a missing library, are on the console."""

    def __init__(self, command: Sequence[str], log: Path, console: Path, environment: dict[str, str]) -> None:
        self.log = log
        super().__init__(command, console, env=environment)

    def log_tail(self) -> str:
        tails = (tail(file) for file in dict.fromkeys([self.log, self.console]))
        return "\n".join(filter(None, tails))


def tail(file: Path) -> str:
    """The last lines of a file of any size, or nothing if it cannot be read."""
    if not file.is_file():  # reading a terminal or a pipe would hang
        return ""
    try:
        with file.open("rb") as stream:
            stream.seek(max(0, file.stat().st_size - _TAIL_BYTES))
            text = stream.read(_TAIL_BYTES).decode(errors="replace")
    except OSError:
        return ""
    return "\n".join(text.strip().splitlines()[-_TAIL_LINES:])
