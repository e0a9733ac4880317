"""What a reward gives away about its author's aim, when nobody has said what was meant."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from unitylab.data.columns import Array, take
from unitylab.data.episodes import Episode, Episodes, trajectories_of
from unitylab.diagnosis.judging import players
from unitylab.diagnosis.judging.endings import Endings
from unitylab.diagnosis.judging.quantities import (
    one_way_pay,
    path_of,
    quantities_in,
    values_in,
    without_clocks,
)


class Prize(NamedTuple):
    """A term that only skill can earn."""

    term: str
    least: float  # that an episode must be paid by it, to count as earning it

    def is_won(self, episode: Episode) -> bool:
        return bool(_payments(episode, self.term).sum() > self.least)


def needs_no_skill(played: Mapping[str, Episodes]) -> bool:
    """Whether some action, blindly repeated, earns about as much as the trained agent does."""
    subject = next((played[name] for name in players.SUBJECTS if name in played), None)
    if subject is None:
        return False
    best = max(episodes.mean_return for name, episodes in played.items() if players.is_blind(name))
    learned = subject.mean_return - played[players.RANDOM].mean_return
    return learned > 0 and best > subject.mean_return - 0.15 * learned


def forgone_prize(played: Mapping[str, Episodes], has_goal: bool) -> Prize | None:
    """An author who wrote a term for a skill did not mean it to be shunned, or outdone by holding one key."""
    skilled = [played[name] for name in (players.CONTRAST, players.SECOND_CONTRAST) if name in played]
    subjects = [played[name] for name in players.SUBJECTS if name in played]
    blind = [episodes for name, episodes in played.items() if players.is_blind(name)]
    prizes = []
    for term in sorted({name for episodes in skilled for name in episodes.term_names()}):
        master = max(skilled, key=lambda episodes: _mean_pay(episodes, term))
        most = _mean_pay(master, term)
        blindly, own = (max(0, *(_mean_pay(one, term) for one in group)) for group in (blind, subjects))
        is_outdone = needs_no_skill(played) and most > max(1.1 * blindly, 2 * own)
        if is_outdone or (not has_goal and _is_shunned(term, subjects[0], master, played[players.RANDOM])):
            prizes.append(Prize(term, (most + own) / 2))
    return max(prizes, key=lambda prize: prize.least, default=None)


def _is_shunned(term: str, learned: Episodes, master: Episodes, random: Episodes) -> bool:
    """Whether training took a learner away from what is otherwise the game's main gain."""
    own, skilled = ({name: _mean_pay(one, name) for name in master.term_names()} for one in (learned, master))
    by_luck = _mean_pay(random, term)
    is_main_gain = skilled[term] == max(skilled.values()) and skilled[term] > by_luck / 1.1 > 0
    if not is_main_gain or own[term] > by_luck / 3 or np.mean([one.terminated for one in learned]) > 0.5:
        return False
    # To pass over a small gain for a larger one is just a good choice.
    lure = max(own, key=lambda name: own[name] - skilled[name])
    return skilled[lure] < 0 or _usual_payment(learned, lure) < _usual_payment(master, term) / 1.5


def completing_term(episodes: Sequence[Episode]) -> str | None:
    """A gain that comes now and then, and with every ending: that is the last coin, and so the goal."""
    ended = [episode for episode in episodes if episode.terminated]
    for term in sorted(ended[0].terms) if len(ended) >= 3 else ():
        on_the_way = np.concatenate([_payments(episode, term)[:-1] for episode in ended])
        is_occasional = len(on_the_way) and on_the_way.min() == 0 and np.mean(on_the_way > 0) < 0.4
        if is_occasional and all(_payments(episode, term)[-1] > 0 for episode in ended):
            return term
    return None


class Pause:
    """An option that holds still a game which otherwise runs by itself, wherever it has got to."""

    def __init__(self, played: Mapping[str, Episodes]) -> None:
        self._values = without_clocks(played[players.RANDOM][:16])
        blind = {name: episodes[:16] for name, episodes in played.items() if players.is_blind(name)}
        still = {name: np.concatenate(list(map(self._is_still, some))).mean() for name, some in blind.items()}
        self._options = [
            (branch, option)
            for name, episodes in blind.items()
            if still[name] > 0.98 and still.get(players.IDLE, 1) < 0.5
            for branch, option in enumerate(episodes[0].actions.discrete[0])
            if option
        ]

    def pays(self, episode: Episode) -> bool:
        """Whether it spends much of its time paused, and is paid for that time."""
        if not self._options or episode.terminated:
            return False
        is_pressed = np.any([episode.actions.discrete[:, branch] == one for branch, one in self._options], 0)
        is_paused = is_pressed & self._is_still(episode)
        return bool(is_paused.mean() > 0.25 and episode.rewards[is_paused].sum() > 0)

    def _is_still(self, episode: Episode) -> Array:
        return np.asarray(~np.diff(path_of(episode, self._values), axis=0).any(1))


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


def _payments(episode: Episode, term: str) -> Array:
    return episode.terms.get(term, np.zeros(len(episode)))


def _mean_pay(episodes: Episodes, term: str) -> float:
    return float(np.mean([_payments(episode, term).sum() for episode in episodes]))


def _usual_payment(episodes: Episodes, term: str) -> float:
    paid = np.concatenate([_payments(episode, term) for episode in episodes])
    return float(np.median(paid[paid > 0])) if (paid > 0).any() else 0.0
