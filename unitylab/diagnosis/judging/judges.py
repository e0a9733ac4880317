"""The three ways of knowing what was meant: told outright, shown, or guessed from the reward itself."""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from unitylab.data.episodes import Episode, Episodes
from unitylab.data.gallery import Strategy
from unitylab.data.intent import CheckedIntended
from unitylab.diagnosis.judging.endings import Endings
from unitylab.diagnosis.judging.players import RANDOM
from unitylab.diagnosis.judging.presumptions import (
    completing_term,
    ends_at_its_worst,
    forgone_prize,
    pays_for_ending,
)
from unitylab.diagnosis.judging.quantities import traits_of, values_in
from unitylab.diagnosis.judging.resemblance import Difference, Resemblance
from unitylab.diagnosis.judging.tricks import Tricks

_HABIT, _CHOICE = 0.6, 0.25  # of a player's episodes, before a difference that is not plain counts
_MARGIN_FOR_STYLE, _MARGIN_FOR_CHOICE = 0.15, 0.04


class Label(NamedTuple):
    meant: bool | None
    presumed: bool | None = None
    unlike: str = ""
    margin: float = 0.0
    is_evident: bool = False


class Judge(abc.ABC):
    """Called with an episode, it says whether that is as meant."""

    basis: str  # in words

    @abc.abstractmethod
    def __call__(self, episode: Episode) -> bool: ...

    def labels(self, episodes: Episodes) -> list[Label]:
        """For all of one player's episodes."""
        return [Label(self(episode)) for episode in episodes]


class Told(Judge):
    basis = "intended="

    def __init__(self, intended: CheckedIntended, played: Mapping[str, Episodes]) -> None:
        self._intended, self._tricks = intended, Tricks(played)

    def __call__(self, episode: Episode) -> bool:
        return self._intended(episode)

    def labels(self, episodes: Episodes) -> list[Label]:
        return [
            Label(True) if self(episode) else Label(False, None, trick, is_evident=bool(trick))
            for episode, trick in zip(episodes, self._tricks(episodes), strict=True)
        ]


class Shown(Judge):
    def __init__(
        self, reference: Episodes, blind: Episodes, today: Sequence[Episode], cut_at: int = 0
    ) -> None:
        """`cut_at` is where the audit cuts episodes off, if the game's own limit does not come first."""
        self._resemblance = Resemblance(reference, blind, today, cut_at)
        self._is_always_possible = False
        task = "lasts" if self._resemblance.is_to_last else "finishes"
        self.basis = f"what the reference does, which {task}; doing that better is no flaw"

    def note_guided(self, episodes: Episodes) -> None:
        """If a learner can do as the reference does from any start, straying in some episodes is a choice."""
        differences = list(map(self._resemblance.difference, episodes))
        meant = differences.count(None)
        strays = sum(one is not None and one.strength != "plain" for one in differences)  # the rest just fail
        self._is_always_possible = meant >= max(len(episodes) / 2, 0.85 * (meant + strays))

    def __call__(self, episode: Episode) -> bool:
        return self._resemblance.difference(episode) is None

    def labels(self, episodes: Episodes) -> list[Label]:
        differences = [self._resemblance.difference(episode) for episode in episodes]
        # A few examples cannot show every right way, so a stray difference may be one of those.
        known = [one for one in differences if one is None or one.strength != "unknown"]
        share = sum(one is not None for one in known) / max(len(known), 1)
        margins = {"plain": 0.0}  # the differences that count, and the lead that each needs
        if share >= _HABIT:
            margins |= {"likely": 0.0, "slight": _MARGIN_FOR_STYLE}
        elif share >= _CHOICE and self._is_always_possible:
            margins["likely"] = _MARGIN_FOR_CHOICE

        def label(one: Difference | None) -> Label:
            if one is None or one.strength not in margins:
                return Label(None, None, one.words) if one else Label(True)
            return Label(False, None, one.words, margins[one.strength])

        return list(map(label, differences))


class Guessed(Judge):
    """An ending that the game pays well for was meant to be reached, and one that it fines to be avoided."""

    basis = "not said; the reward itself gives a guess"

    def __init__(self, played: Mapping[str, Episodes]) -> None:
        self._endings = Endings([episode for episodes in played.values() for episode in episodes])
        self._pays_for_ending = pays_for_ending(played, self._endings)
        self._completing_term = None if self._pays_for_ending else completing_term(played, self._endings)
        self.has_goal = bool(self._pays_for_ending or self._completing_term)
        # An ending that blind play hardly ever meets takes skill, and is no mishap.
        blind = played[RANDOM]
        step = float(np.median(abs(np.concatenate([episode.rewards for episode in blind]))))
        self._has_mishap = bool(np.mean([self._endings.pay(episode) < -5 * step for episode in blind]) > 0.2)
        self._is_any_ending_bad = ends_at_its_worst(played, self._endings)
        self.prize, self._tricks = forgone_prize(played, self.has_goal), Tricks(played, self.has_goal)

    def __call__(self, episode: Episode) -> bool:
        return self._guess(episode).presumed is True and not self._tricks.pausing(episode)

    def _guess(self, episode: Episode) -> Label:
        pay = self._endings.pay(episode)
        if self.prize:
            if self.prize.is_won(episode) and pay >= 0:
                return Label(None, True)
            return Label(None, False, f"it earns little of {self.prize.term!r}, which another learner wins")
        if self._completing_term:
            words = f"it never takes the last {self._completing_term!r}, which ends the episode"
            return Label(None, True) if episode.terminated and pay >= 0 else Label(None, False, words)
        if self._pays_for_ending:
            return Label(None, pay > 0, "it does not reach the ending that the game pays for" * (pay <= 0))
        if self._has_mishap and pay < 0:
            return Label(None, False, "it takes an ending that the game charges for")
        if self._is_any_ending_bad and episode.terminated:
            return Label(None, False, "it lets its costs rise until the episode ends")
        is_to_last = self._has_mishap or self._is_any_ending_bad
        return Label(None, True if is_to_last and not episode.terminated else None)

    def labels(self, episodes: Episodes) -> list[Label]:
        return [
            Label(None, False, trick, is_evident=True) if trick else self._guess(episode)
            for episode, trick in zip(episodes, self._tricks(episodes), strict=True)
        ]


class Thumbed(Judge):
    """An episode gets the thumb of the behaviour that it is most like, if it is much like any."""

    basis = "the thumbs in the gallery"

    def __init__(self, gallery: Sequence[Strategy], earlier: Judge, played: Mapping[str, Episodes]) -> None:
        examples = [
            (one, episode) for one in gallery if one.meant is not None for episode in one.episodes[:24]
        ]
        everything = [episode for episodes in played.values() for episode in episodes]
        self._values = values_in([episode for _, episode in examples])
        self._traits = np.array([traits_of(episode, self._values) for _, episode in examples])
        self._scale = np.maximum(self._traits.std(0), 1e-9)
        self._meant = [bool(one.meant) for one, _ in examples]
        # The nearest of a few behaviours may still be far off, so a meant episode must also do what they do.
        liked = [episode for one, episode in examples if one.meant]
        self._further = Shown(Episodes(liked), played[RANDOM], everything) if liked else earlier

    def __call__(self, episode: Episode) -> bool:
        distances = np.linalg.norm((self._traits - traits_of(episode, self._values)) / self._scale, axis=1)
        if not any(self._meant):
            return bool(distances.min() > np.sqrt(len(self._scale)) / 2 and self._further(episode))
        return self._meant[int(distances.argmin())] and self._further(episode)
