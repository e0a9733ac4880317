"""From each player's episodes to a gallery of the distinct ways in which the game was played."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.episodes import Episode, Episodes
from unitylab.data.gallery import Gallery, Strategy, middle_of
from unitylab.diagnosis.judging.endings import Endings
from unitylab.diagnosis.judging.judges import Judge
from unitylab.diagnosis.judging.objective import Objective
from unitylab.diagnosis.judging.players import LEARNER, SUBJECTS, least_share_by_skill
from unitylab.diagnosis.judging.quantities import Quantity, traits_of, values_in, without_clocks

_MOST_SHOWN = 10
_APART = 0.75  # in standard deviations of all episodes' traits


def strategies_in(
    played: Mapping[str, Episodes], judge: Judge, objective: Objective, players: Sequence[str] = ()
) -> list[Strategy]:
    """Each player's episodes, split by how they end and by whether they are as meant."""
    endings = Endings([episode for episodes in played.values() for episode in episodes])
    places = without_clocks([episode for episodes in played.values() for episode in episodes[:4]])
    return [
        one
        for name in players or played
        for one in _split(name, played[name], judge, objective, endings, places)
    ]


def _split(
    player: str,
    episodes: Episodes,
    judge: Judge,
    objective: Objective,
    endings: Endings,
    places: list[Quantity],
) -> Iterator[Strategy]:
    scores, labels, groups = objective.score(episodes), judge.labels(episodes), defaultdict(list)
    starts = np.cumsum(episodes.lengths) - episodes.lengths
    for index, (episode, label) in enumerate(zip(episodes, labels, strict=True)):
        groups[endings.in_words(episode), label._replace(unlike="")].append(index)
    for (manner, _), rows in groups.items():
        worths = scores.worths[rows]
        typical = rows[middle_of(worths)]
        steps = slice(starts[typical], starts[typical] + len(episodes[typical]))
        yield Strategy(
            player,
            manner,
            Episodes([episodes[row] for row in rows], name=episodes.name),
            len(rows) / len(episodes),
            len(rows) / len(episodes) >= least_share_by_skill(player),
            worths,
            {name: float(values[rows].mean()) for name, values in scores.terms.items()},
            float(scores.beyond[rows].mean()),
            bool(np.mean([_is_under_way(episodes[row], places) for row in rows[:9]]) > 0.5),
            {name: paid[steps] for name, paid in scores.payments.items()},
            *labels[typical],
        )


def _is_under_way(episode: Episode, places: list[Quantity]) -> bool:
    """Whether something moved steadily one way, all through its last third."""
    if episode.terminated or len(episode) < 6:
        return False
    for place in places:
        path = place.of(episode.raw_obs)
        changes = np.diff(path[2 * len(path) // 3 :])
        is_steady = np.mean(changes != 0) > 0.5 and abs(changes.sum()) > 0.6 * abs(changes).sum()
        if is_steady and abs(changes.sum()) > 0.15 * np.ptp(path):
            return True
    return False


def gallery_of(strategies: list[Strategy], needed: list[Strategy]) -> Gallery:
    """Those that are `needed` for the verdict, and then the best paid of each further kind."""
    traits = _traits(strategies)
    own = [one for one in strategies if one.player in SUBJECTS and one.share >= 0.05]
    kept = list(dict.fromkeys([*needed, *own]))
    # A habit says more than a stroke of luck, so habits choose first.
    for one in sorted(strategies, key=lambda one: (not one.is_practised, -one.worth)):
        alike = [other for other in kept if (other.manner, other.opinion) == (one.manner, one.opinion)]
        has_room = len(alike) < (4 if LEARNER in one.player else 2)  # blind play fails in many dull ways
        is_new = has_room and all(abs(traits[one] - traits[other]).max() > _APART for other in alike)
        if is_new and len(kept) < _MOST_SHOWN and one not in kept:
            kept.append(one)
    return Gallery(kept)


def _traits(strategies: list[Strategy]) -> dict[Strategy, Array]:
    """Length, pay, and the mean and last value of each observation, standardised."""
    some = {one: one.episodes[:8] for one in strategies}
    values = values_in([episode for episodes in some.values() for episode in episodes])
    rows: dict[Strategy, list[list[float]]] = defaultdict(list)
    for one, episodes in some.items():
        for episode in episodes:
            rows[one].append([one.worth, *traits_of(episode, values)])
    everyone = np.concatenate(list(rows.values()))
    # What differs within a strategy, such as a random goal, does not tell strategies apart.
    within = np.concatenate([own - np.mean(own, axis=0) for own in rows.values()]).std(0)
    scale = np.maximum(everyone.std(0) + 2 * within, 1e-9)
    return {one: np.mean(own, axis=0) / scale for one, own in rows.items()}
