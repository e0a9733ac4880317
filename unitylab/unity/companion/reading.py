"""Turns one player's notes into terms and snapshots. A note that cannot be read costs only itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from unitylab.data.columns import Array, join
from unitylab.data.errors import warn
from unitylab.data.game_errors import GameErrors
from unitylab.data.shaping import Terms
from unitylab.unity.companion.pictures import FRAME, GamePainter, snapshot_of
from unitylab.unity.log_errors import is_found_in_logs
from unitylab.wire import notes
from unitylab.wire.errors import WireError

MOST_LAYOUTS = 10_000  # of one player
_START = 8  # the bytes that give a note's version and layout
_SERIAL, _VALUES = 2, 4  # columns, when a note is read as 32-bit numbers


@dataclass
class Companion:
    """What all the players of an environment have told of their game."""

    errors: GameErrors = field(default_factory=GameErrors)
    painter: GamePainter = field(default_factory=GamePainter)
    descriptions: dict[str, notes.Description] = field(default_factory=dict)  # each behaviour's latest
    drawn: set[str] = field(default_factory=set)  # the behaviours that have a picture
    # A player names a term when it first pays it, and one that was launched again has paid none.
    terms: defaultdict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))


@dataclass(eq=False)
class Noted:
    count: int
    terms: Terms = field(default_factory=dict)
    snapshot: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.count


@dataclass(eq=False)
class _Layout:
    terms: tuple[str, ...]
    size: int  # of a note without blocks, in bytes
    look: int  # the painter's number for its things; 0 if there is nothing to draw


class NoteReader:
    def __init__(self, companion: Companion) -> None:
        self._companion = companion
        self.has_log = False  # from which most errors are counted already
        self._layouts: dict[bytes, _Layout] = {}
        self._has_warned = False

    def read(self, behavior: str, sent: Sequence[bytes]) -> Noted:
        """An agent without the component sends no bytes."""
        noted = self._read_together(sent)
        if noted is None:
            rows = [self._read_alone(behavior, data) for data in sent]
            noted = Noted(
                len(rows), _joined([row.terms for row in rows]), _joined([row.snapshot for row in rows])
            )
        if len(noted.terms) < len(known := self._companion.terms[behavior]):
            noted.terms = {name: np.zeros(len(sent), np.float32) for name in known} | noted.terms
        return noted

    def _read_together(self, sent: Sequence[bytes]) -> Noted | None:
        """None unless all have the same terms, each a finite number, and none has a block."""
        try:
            layouts = [self._layouts[data[:_START]] for data in sent]
        except KeyError:
            return None
        first, kinds = layouts[0], set(layouts)
        is_mixed = len(kinds) > 1 and len({(one.terms, one.size, not one.look) for one in kinds}) > 1
        if is_mixed or set(map(len, sent)) != {first.size}:
            return None
        table, places = (
            np.frombuffer(b"".join(sent), "<f4").reshape(len(sent), -1),
            _VALUES + len(first.terms),
        )
        amounts = table[:, _VALUES:places].T.copy()
        if np.count_nonzero(np.isfinite(amounts)) < amounts.size:
            return None
        noted = Noted(len(sent), dict(zip(first.terms, amounts, strict=True)))
        if first.look:
            looks = first.look if len(kinds) == 1 else [one.look for one in layouts]
            noted.snapshot = snapshot_of(looks, table.view("<i4")[:, _SERIAL], table[:, places:])
        return noted

    def _read_alone(self, behavior: str, data: bytes) -> Noted:
        try:
            return self._with_blocks(behavior, data) if data else Noted(1)
        except WireError as error:
            if not self._has_warned:
                self._has_warned = True
                warn(
                    f"Notes from the game's UnityLab.cs are set aside, as {error}. The reward is whole, but "
                    "where a note is lost, it all counts as the term 'other'. For a file that fits this "
                    "unitylab, run: unitylab companion FOLDER"
                )
            return Noted(1)

    def _with_blocks(self, behavior: str, data: bytes) -> Noted:
        note, frame = notes.read_note(data), np.zeros(1, object)
        for kind, body in note.blocks:
            if kind == notes.DESCRIPTION:
                self._learn(behavior, data[:_START], notes.read_description(body))
            elif kind == notes.ERROR:
                message, trace, count = notes.read_error(body)
                if not (self.has_log and is_found_in_logs(message, trace)):
                    self._companion.errors.add(message, trace, count)
            elif kind == notes.FRAME:
                frame[0] = notes.read_frame(body)
        noted = self._read_together([data[: notes.HEADER.size + note.values.nbytes]])
        if noted is None:
            raise WireError("one does not fit its description, or holds a term that is NaN or infinite")
        noted.snapshot |= {FRAME: frame} if frame[0] else {}
        return noted

    def _learn(self, behavior: str, start: bytes, description: notes.Description) -> None:
        companion = self._companion
        if (
            max(len(self._layouts), len(companion.painter.looks)) >= MOST_LAYOUTS
            and start not in self._layouts
        ):
            raise WireError(f"the agents have described themselves in over {MOST_LAYOUTS:,} ways")
        if len(companion.terms[behavior].keys() | description.terms) > 4 * notes.MOST_NAMES:
            raise WireError(f"they have named over {4 * notes.MOST_NAMES} terms")
        look = (
            companion.painter.look_of(description.things) if description.things or description.camera else 0
        )
        self._layouts[start] = _Layout(description.terms, notes.HEADER.size + 4 * description.size, look)
        companion.descriptions[behavior] = description
        companion.terms[behavior] |= dict.fromkeys(description.terms)
        companion.drawn |= {behavior} if look else set()


def _joined(rows: list[dict[str, Array]]) -> dict[str, Array]:
    return join(rows, lengths=[1] * len(rows))
