"""Finding errors in a player's log, as it grows."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from unitylab.data.game_errors import GameErrors, is_frame

_PIECE = 2**20  # bytes, read at a time
_EXCEPTION = re.compile(r"[\w.`+]*Exception(:|$)")
# A log does not mark errors, but their stack traces pass through these.
_LOGGERS = re.compile(r"UnityEngine\.Debug[:.](LogError|LogException|LogAssertion|Assert)")
_MILD = re.compile(r"UnityEngine\.Debug[:.]Log(Warning)?(Format)? ?\(")  # an exception that the game caught
_MISCOUNT = "made than vector observation size"  # only a warning, yet values are cut off or made up
_SIGNS = ("Exception", "LogError", "Assert", _MISCOUNT)


class LogWatch:
    """A player waits while Python reads its step, so by then each entry is whole."""

    def __init__(self, log: Path, errors: GameErrors) -> None:
        self.log, self._path, self._errors, self._position = log, str(log), errors, 0
        self.is_readable = log.is_file()  # /dev/null, for one, is not

    def look(self) -> None:
        try:
            while self.is_readable and os.stat(self._path).st_size > self._position and self._read():  # noqa: PTH116
                pass
        except OSError:
            self.is_readable = False

    def _read(self) -> bool:
        with self.log.open("rb") as file:
            file.seek(self._position)
            data = file.read(_PIECE)
        end = data.rfind(b"\n") + 1
        if len(data) == _PIECE:  # stop between two entries, if there is a gap
            end = max(data.rfind(b"\n\n"), data.rfind(b"\n\r\n")) + 1 or end or _PIECE
        self._position += end
        text = data[:end].decode(errors="replace")
        if any(sign in text for sign in _SIGNS):
            for (message, trace), count in Counter(errors_in(text)).items():
                self._errors.add(message, trace, count)
        return end > 0


def is_found_in_logs(message: str, trace: str) -> bool:
    """The engine's own errors, such as an undefined tag, look like any other line there."""
    return any(errors_in(f"{message}\n{trace}"))


def errors_in(text: str) -> Iterator[tuple[str, str]]:
    """The message and the stack trace of each."""
    message, frames = "", list[str]()
    for line in [*text.splitlines(), ""]:
        if line.strip() and (is_frame(line) or line.startswith(("Parameter name:", "Rethrow as "))):
            frames.append(line)
            continue
        trace = "\n".join(frames)
        is_thrown = _EXCEPTION.match(message[:300]) and not _MILD.search(trace)
        if is_thrown or _MISCOUNT in message or _LOGGERS.search(trace):
            yield message or frames[0], trace
        message, frames = line.strip(), []
