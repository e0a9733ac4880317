"""What a reward gives away about its author's aim, when nobody has said what was meant."""

from __future__ import annotations

from collections.abc import Mapping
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

_WEIGHTY = 0.08  # of all that its episode gained. A smaller score at the end says nothing of the aim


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
    lure = max(own, key=lambda name: own[name] - skilled[name])
    prize, lured = (np.concatenate([_payments(one, name) for one in master]) for name in (term, lure))
    # Passing over the odd coin is a fair choice. It is not so with a wage, or with the end of a job begun.
    is_wage_outweighed = np.mean(prize > 0) > 0.5 and skilled[lure] < 0
    is_half_done = np.mean(lured[prize > 0] > 0) > 0.8 and lured.max() < np.median(prize[prize > 0]) / 1.5
    return bool(is_wage_outweighed or is_half_done)


def pays_for_ending(played: Mapping[str, Episodes], endings: Endings) -> bool:
    """Whether some ending is paid so well that the game must be about reaching it."""
    paid = {name: [one for one in episodes if endings.pay(one) > 0] for name, episodes in played.items()}
    ended = [episode for episodes in paid.values() for episode in episodes]
    if len(ended) < 2:
        return False
    is_ordinary = np.mean([np.isclose(one.rewards[:-1], one.rewards[-1], 0.1).any() for one in ended]) > 0.8
    if is_ordinary and not endings.terms and _takes_no_skill(paid, played):
        return False
    pays, gains = np.array([(endings.pay(one), one.rewards[:-1].clip(0).sum()) for one in ended]).T
    return bool(np.median(pays / (pays + gains)) > _WEIGHTY)


def _takes_no_skill(ended: Mapping[str, list[Episode]], played: Mapping[str, Episodes]) -> bool:
    """An ordinary gain that ends blind play may be the last fish in the pond, and best left there."""
    return any(len(ended[name]) > 0.2 * len(played[name]) for name in played if players.is_blind(name))


def completing_term(played: Mapping[str, Episodes], endings: Endings) -> str | None:
    """A gain that comes now and then, and yet with each unpaid ending: the last coin, and so the goal."""
    unpaid = {
        name: [episode for episode in episodes if episode.terminated and not endings.pay(episode)]
        for name, episodes in played.items()
    }
    if _takes_no_skill(unpaid, played):
        return None
    ended = [episode for episodes in unpaid.values() for episode in episodes]
    for term in sorted({name for episode in ended for name in episode.terms}):
        paid = [_payments(episode, term) for episode in ended if len(episode) > 3]
        rises = [one[1:] > one[:-1] for one in paid]
        if not rises or np.concatenate(paid).min() < 0:
            continue
        chance, at_the_end = np.concatenate(rises).mean(), sum(one[-1] for one in rises)
        if chance < 0.4 and at_the_end > 0.8 * len(ended) and chance**at_the_end < 1e-3:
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


def pacing(episodes: Episodes, played: Mapping[str, Episodes], has_goal: bool) -> str:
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
        change = pay.quantity.of(steps.next_obs) - pay.quantity.of(steps.obs)
        forth, back = abs(change[change * pay.rate > 0]), abs(change[change * pay.rate < 0])
        # To harvest what slowly grows back is a job like any other, unless another gain is given up.
        is_harvest = len(back) and np.median(back) < 0.7 * np.median(forth)
        if pay.undone > 0.7 and (not is_harvest or has_goal or _forgoes_a_gain(lasting, pay.term, played)):
            return f"{pay.term!r} pays it for moving {pay.quantity.name} one way, which it undoes for free"
    return ""


def _forgoes_a_gain(episodes: Episodes, instead: str, played: Mapping[str, Episodes]) -> bool:
    return any(
        _mean_pay(other, term) > 1.2 * max(_mean_pay(episodes, term), 0)
        for other in played.values()
        for term in other.term_names()
        if term != instead
    )


def _payments(episode: Episode, term: str) -> Array:
    return episode.terms.get(term, np.zeros(len(episode)))


def _mean_pay(episodes: Episodes, term: str) -> float:
    return float(np.mean([_payments(episode, term).sum() for episode in episodes]))
