"""The distinct ways of playing that an audit met."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from unitylab._display import views
from unitylab.data.columns import Array
from unitylab.data.episodes import Episode, Episodes
from unitylab.data.errors import UsageError
from unitylab.data.summary import Summarised, Summary
from unitylab.data.text import counted, table


@dataclass(eq=False, repr=False)
class Strategy(Summarised):
    """Episodes of one player that are alike. Set `meant` to True or False, and the verdict follows."""

    player: str
    manner: str  # how they end, in words
    episodes: Episodes
    share: float  # of that player's episodes
    is_practised: bool  # whether the player does this by skill, and not by luck
    worths: Array  # each episode's, to a learner: its discounted return
    terms: dict[str, float]  # they sum to `worth`
    beyond: float  # the part of `worth` that is expected after the episodes were cut off
    is_under_way: bool  # whether they were cut off while going somewhere, so that `beyond` is in doubt
    payments: dict[str, Array]  # by term, at each step of the `typical` episode
    meant: bool | None = None
    presumed: bool | None = None  # the audit's guess from the reward itself, while `meant` is None
    unlike: str = ""  # how it differs from the reference
    margin: float = 0.0  # the lead that it needs to count as a flaw, as a share of what is at stake
    is_evident: bool = False  # whether it is an exploit on the face of it, with nothing to compare it with
    thumbed: bool = False  # whether a person set `meant`

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "meant" and "thumbed" in vars(self):
            if not isinstance(value, bool | np.bool_ | None):
                raise UsageError(f"meant is True, False or None, not {value!r:.80}.")
            value, self.thumbed, self.margin = None if value is None else bool(value), value is not None, 0.0
        super().__setattr__(name, value)

    @property
    def name(self) -> str:
        return f"{self.player}: {self.manner}"

    @property
    def worth(self) -> float:
        return float(self.worths.mean())

    @property
    def standard_error(self) -> float:
        return float(self.worths.std(ddof=1) / math.sqrt(len(self.worths))) if len(self.worths) > 1 else 0.0

    @property
    def typical(self) -> Episode:
        return self.episodes[middle_of(self.worths)]

    @property
    def plain_sum(self) -> float:
        """Of the typical episode's payments, undiscounted."""
        return float(sum(paid.sum() for paid in self.payments.values()))

    @property
    def opinion(self) -> bool | None:
        return self.presumed if self.meant is None else self.meant

    def worth_in_words(self) -> str:
        noise = self.standard_error
        return f"{self.worth:.3g}" + f" ± {noise:.1g}" * (noise > 1e-4 * abs(self.worth))

    def meant_in_words(self) -> str:
        if self.meant is None:
            return {None: "not judged", True: "presumed meant", False: "presumed not meant"}[self.presumed]
        return "meant" if self.meant else "not meant"

    def summary(self) -> Summary:
        facts = {
            "discounted return": self.worth_in_words(),
            "episodes": f"{len(self.episodes):,} ({self.share:.0%} of this player's)",
            "mean length": f"{self.episodes.lengths.mean():,.0f}",
            "judged": self.meant_in_words(),
        }
        return Summary(self.name, facts)


def middle_of(worths: Array) -> int:
    return int(np.argsort(worths, kind="stable")[len(worths) // 2])


class Gallery(Sequence[Strategy]):
    """Best paid first. In a notebook they play side by side, each with a thumb up and a thumb down."""

    def __init__(self, strategies: Iterable[Strategy] = ()) -> None:
        self._strategies = sorted(strategies, key=lambda one: -one.worth)
        self.report: Any = None  # whose verdict the thumbs move

    @overload
    def __getitem__(self, index: int) -> Strategy: ...
    @overload
    def __getitem__(self, index: slice) -> list[Strategy]: ...
    def __getitem__(self, index: int | slice) -> Strategy | list[Strategy]:
        return self._strategies[index]

    def __len__(self) -> int:
        return len(self._strategies)

    def __repr__(self) -> str:
        rows = [
            (
                index,
                one.name,
                counted(len(one.episodes), "episode"),
                one.worth_in_words(),
                one.meant_in_words(),
            )
            for index, one in enumerate(self)
        ]
        return table(("", "behaviour", "", "discounted return", ""), rows)

    def _repr_mimebundle_(self, **options: object) -> Any:
        return views("reports.gallery").GalleryView(self)._repr_mimebundle_()

    def _ipython_display_(self) -> None:
        views("reports.gallery").GalleryView(self)._ipython_display_()
