"""Errors that a game logs, counted by kind."""

from __future__ import annotations

import re
from dataclasses import dataclass

from unitylab.data.text import counted, printable

MOST_KINDS = 50
_LONGEST_MESSAGE, _LONGEST_TRACE = 300, 4000
# "  at Game.Step (Single x) [0x00012] in /Assets/Game.cs:42" or "Game:Step (single) (at Assets/Game.cs:42)"
_FRAME = re.compile(r"\s*(?:at )?(?:\(wrapper [\w-]+\) )?([^\s(]+[.:][^\s(]+) ?\(")
_SOURCE = re.compile(r"([^\s/\\][^/\\]{0,100}\.cs):(?:line )?(\d+)")
_NOT_THE_GAMES = ("UnityEngine.", "UnityEditor.", "Unity.", "System.", "Google.", "Grpc.", "UnityLab")


@dataclass(repr=False)
class GameError:
    """The first error of its kind. `count` goes on rising."""

    message: str
    place: str  # in the game's own C#, if the stack trace tells
    trace: str
    count: int = 0

    def __repr__(self) -> str:
        where = f", in {self.place}" * bool(self.place)
        return printable(f"{self.message} ({counted(self.count, 'time')}{where})")


class GameErrors:
    def __init__(self) -> None:
        self._by_kind: dict[tuple[str, str], GameError] = {}
        self._told = 0

    def add(self, message: str, trace: str, count: int = 1) -> None:
        """Errors from one place that differ only in their numbers are of one kind."""
        message, place = message.strip()[:_LONGEST_MESSAGE], place_in(trace[:_LONGEST_TRACE])
        kind = re.sub(r"-?\d[\d.]*", "#", message), place
        if kind not in self._by_kind and len(self._by_kind) >= MOST_KINDS:
            kind = message, place = "Errors of further kinds", ""
        self._by_kind.setdefault(kind, GameError(message, place, trace[:_LONGEST_TRACE])).count += count

    def all(self) -> list[GameError]:
        return list(self._by_kind.values())

    def take_new(self) -> list[GameError]:
        if self._told == len(self._by_kind):
            return []
        new, self._told = self.all()[self._told :], len(self._by_kind)
        return new


def is_frame(line: str) -> bool:
    """Whether this is a line of a stack trace."""
    return bool(_FRAME.match(line[:_LONGEST_MESSAGE]))


def place_in(trace: str) -> str:
    """The innermost method that is the game's own. Only the Editor and development builds know its line."""
    for line in trace.splitlines():
        frame = _FRAME.match(line[:_LONGEST_MESSAGE])
        if frame and not frame[1].startswith(_NOT_THE_GAMES):
            source = _SOURCE.search(re.split(r"\(at |[\])] in ", line)[-1])
            return frame[1].replace(":", ".") + (f" ({source[1]}:{source[2]})" if source else "")
    return ""
