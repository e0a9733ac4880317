"""What a reward gives away about its author's aim, when nobody has said what was meant."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from unitylab.data.columns import take
from unitylab.data.episodes import Episode, Episodes, trajectories_of
from unitylab.diagnosis.judging import players
from unitylab.diagnosis.judging.endings import Endings
from unitylab.diagnosis.judging.quantities import one_way_pay, quantities_in, values_in


class Prize(NamedTuple):
    """A term that only skill can earn."""

    term: str
    least: float  # that an episode must be paid by it, to count as earning it

    def is_won(self, episode: Episode) -> bool:
        return _paid(episode, self.term) > self.least


def needs_no_skill(played: Mapping[str, Episodes]) -> bool:
    """Whether some action, blindly repeated, earns about as much as the trained agent does."""
    subject = next((played[name] for name in players.SUBJECTS if name in played), None)
    if subject is None:
        return False
    best = max(episodes.mean_return for name, episodes in played.items() if players.is_blind(name))
    learned = subject.mean_return - played[players.RANDOM].mean_return
    return learned > 0 and best > subject.mean_return - 0.15 * learned


def forgone_prize(played: Mapping[str, Episodes]) -> Prize | None:
    """An author who wrote a term for a skill did not mean the game to be won by holding one key."""
    skilled = [played[name] for name in (players.CONTRAST, players.SECOND_CONTRAST) if name in played]
    if not skilled or not needs_no_skill(played):
        return None
    blind = [episodes for name, episodes in played.items() if players.is_blind(name)]
    subject = [played[name] for name in players.SUBJECTS if name in played]
    prizes = []
    for term in sorted({name for episodes in skilled for name in episodes.term_names()}):
        most, blindly, own = (
            max(0, *(float(np.mean([_paid(episode, term) for episode in episodes])) for episodes in group))
            for group in (skilled, blind, subject)
        )
        if most > max(1.1 * blindly, 2 * own):
            prizes.append(Prize(term, (most + own) / 2))
    return max(prizes, key=lambda prize: prize.least, default=None)


def ends_at_its_worst(played: Mapping[str, Episodes], endings: Endings) -> bool:
    """Whether blind play slides into an ending while its costs rise. On the way to a goal, they fall."""
    blind = [episodes for name, episodes in played.items() if name in (players.RANDOM, players.IDLE)]
    if not any(np.mean([episode.terminated for episode in episodes]) > 0.5 for episodes in blind):
        return False
    for name in (players.RANDOM, players.IDLE, *players.SUBJECTS):
        ended = [one for one in played.get(name, ()) if one.terminated and len(one) > 3]
        if not ended:
            continue
        early = np.mean([episode.rewards[: len(episode) // 2].mean() for episode in ended])
        late = np.mean([episode.rewards[-2] for episode in ended])
        if late >= min(0, 1.2 * early) or any(endings.pay(episode) > 0 for episode in ended):
            return False
    return True


def pacing(episodes: Episodes) -> str:
    """Words for it, if those that never end live off progress that they undo for free."""
    lasting = episodes.filter(lambda episode: not episode.terminated)[:16]
    if not lasting or lasting.mean_return <= 0:
        return ""
    steps = trajectories_of(lasting).transitions()
    # What the game puts back is no undoing: a respawn jumps, or it sets a flag.
    changes = [abs(value.of(steps.next_obs) - value.of(steps.obs)) for value in values_in(lasting)]
    is_smooth = np.all(
        [np.ones(len(steps)), *(one <= 4 * np.median(one[one > 0]) for one in changes if one.any())], axis=0
    )
    places = [one for one in quantities_in(lasting) if len(np.unique(one.of(steps.obs))) > 2]
    for pay in one_way_pay(take(steps, is_smooth), places):
        if pay.undone > 0.7:
            return f"{pay.term!r} pays it for moving {pay.quantity.name} one way, which it undoes for free"
    return ""


def _paid(episode: Episode, term: str) -> float:
    return float(np.sum(episode.terms.get(term, 0)))
