"""Small pieces of wording for reprs and messages."""

from __future__ import annotations

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def listed(noun: str, items: Sequence[object], most: int = 12) -> str:
    """ "agent 3", "agents 3, 5", or the first `most` and a count of the rest."""
    if not items:
        return f"no {noun}s"
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return f"{noun}{'' if len(items) == 1 else 's'} {', '.join(map(str, items[:most]))}{rest}"


def printable(line: str) -> str:
    """Names come from players and files, and a terminal would obey any control characters in them."""
    return "".join(character if character.isprintable() else "?" for character in line)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Columns lined up for a terminal."""
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
