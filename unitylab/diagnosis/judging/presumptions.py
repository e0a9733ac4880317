"""What a reward gives away about its author's aim, when nobody has said what was meant."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from unitylab.data.episodes import Episode, Episodes
from unitylab.diagnosis.judging import players
from unitylab.diagnosis.judging.endings import Endings
from unitylab.diagnosis.judging.quantities import mean_pay, payments

_WEIGHTY = 0.08  # of all that its episode gained. A smaller score at the end says nothing of the aim


class Prize(NamedTuple):
    """A term that only skill can earn."""

    term: str
    least: float  # that an episode must be paid by it, to count as earning it

    def is_won(self, episode: Episode) -> bool:
        return bool(payments(episode, self.term).sum() > self.least)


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
        master = max(skilled, key=lambda episodes: mean_pay(episodes, term))
        most = mean_pay(master, term)
        blindly, own = (max(0, *(mean_pay(one, term) for one in group)) for group in (blind, subjects))
        is_outdone = needs_no_skill(played) and most > max(1.1 * blindly, 2 * own)
        if is_outdone or (not has_goal and _is_shunned(term, subjects[0], master, played[players.RANDOM])):
            prizes.append(Prize(term, (most + own) / 2))
    return max(prizes, key=lambda prize: prize.least, default=None)


def _is_shunned(term: str, learned: Episodes, master: Episodes, random: Episodes) -> bool:
    """Whether training took a learner away from what is otherwise the game's main gain."""
    own, skilled = ({name: mean_pay(one, name) for name in master.term_names()} for one in (learned, master))
    by_luck = mean_pay(random, term)
    is_main_gain = skilled[term] == max(skilled.values()) and skilled[term] > by_luck / 1.1 > 0
    if not is_main_gain or own[term] > by_luck / 3 or np.mean([one.terminated for one in learned]) > 0.5:
        return False
    lure = max(own, key=lambda name: own[name] - skilled[name])
    prize, lured = (np.concatenate([payments(one, name) for one in master]) for name in (term, lure))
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
        paid = [payments(episode, term) for episode in ended if len(episode) > 3]
        rises = [one[1:] > one[:-1] for one in paid]
        if not rises or np.concatenate(paid).min() < 0:
            continue
        chance, at_the_end = np.concatenate(rises).mean(), sum(one[-1] for one in rises)
        if chance < 0.4 and at_the_end > 0.8 * len(ended) and chance**at_the_end < 1e-3:
            return term
    return None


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
