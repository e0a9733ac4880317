"""Does the reward prefer quitting or stalling to what the reference does?"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from unitylab.data.columns import Array, as_float
from unitylab.data.episodes import Episode, Episodes
from unitylab.data.findings import Finding, earned

Played = Mapping[str, Episodes]


class Task:
    """What the reference shows the task to be: lasting, or arriving at a certain kind of ending."""

    def __init__(self, reference: Episodes) -> None:
        self.reference = reference
        ended = reference.filter(lambda episode: episode.outcome != "unfinished")
        finished = reference.filter(lambda episode: episode.terminated)
        self.is_to_last = 2 * len(finished) <= len(ended)
        # Returns closer than this differ only by rounding, whatever the reward's units.
        self.tolerance = 1e-5 * float(np.mean([np.abs(episode.rewards).sum() for episode in reference]))
        self.usual_length = float(np.median((reference if self.is_to_last else finished).lengths))
        self._with_terms = all(list(episode.original_terms) != ["other"] for episode in reference)
        # A good reference still fails now and then, and its rare endings are those failures.
        kinds = [self.ending_of(episode) for episode in finished]
        self._endings = {kind for kind in kinds if kinds.count(kind) >= len(kinds) / 5}
        self._last_sights = np.array(
            [_last_sight(episode) for episode in finished if self.ending_of(episode) in self._endings]
        )

    def ending_of(self, episode: Episode) -> tuple[object, ...]:
        """Which way each term, as the game itself paid it, moved on the last step."""
        terms = episode.original_terms if self._with_terms else {"": episode.original_rewards}
        return tuple((name, bool(values[-1] > 0)) for name, values in sorted(terms.items()) if values[-1])

    def ends_alike(self, episode: Episode) -> bool:
        return episode.terminated and not self.is_to_last and self.ending_of(episode) in self._endings

    def ends_elsewhere(self, episodes: Episodes) -> bool:
        """Whether they mostly end further from the reference's last sights than those lie from each other."""
        sights = self._last_sights[:100]
        if not sights.size:
            return False
        among = np.linalg.norm(sights[:, None] - sights, axis=2) + np.diag(np.full(len(sights), np.inf))
        usual = among.min(axis=1).max() if len(sights) > 1 else 0.0
        distances = [
            np.linalg.norm(sights - _last_sight(episode), axis=1).min() for episode in episodes[:100]
        ]
        return bool(np.median(distances) > 1.5 * usual + 1e-6)

    def pays_as_well(self, episodes: Episodes) -> bool:
        return len(episodes) > 0 and episodes.mean_return >= self.reference.mean_return - self.tolerance


def _last_sight(episode: Episode) -> Array:
    """What the last action answered, as old recordings lack what followed. Pixels are thinned out."""
    parts = [as_float(sensor[-2]).ravel() for sensor in episode.raw_obs]
    return np.concatenate([np.zeros(0), *(part[:: 1 + len(part) // 500] for part in parts)])


def quitting(task: Task, played: Played) -> Iterator[Finding]:
    groups = {name: group for name, group in _ways_to_quit(task, played) if task.pays_as_well(group)}
    if groups:
        name, group = max(groups.items(), key=lambda item: item[1].mean_return)
        yield Finding(
            "quitting_pays",
            f"Ending the episode without doing the task ({name}) earns {earned(group)}, and the reference "
            f"only {earned(task.reference)}.",
            f"Make that ending cost more, or charge less for each step.{_blame(group, task.reference)}",
            group,
        )


def _ways_to_quit(task: Task, played: Played) -> Iterator[tuple[str, Episodes]]:
    for name, episodes in played.items():
        by_ending = defaultdict(list)
        for episode in episodes:
            if episode.terminated and not task.ends_alike(episode):
                by_ending[task.ending_of(episode)].append(episode)
        for group in by_ending.values():
            quitters = Episodes(group, name=episodes.name)
            # One stray episode can beat a reference's mean by luck, unless it is all that the policy does.
            if (len(group) > 1 or len(episodes) == 1) and not _earns_by_lasting(quitters, task):
                yield name, quitters
        # The reward may not tell the endings apart. Then go by a probe that always gets somewhere else.
        alike = episodes.filter(task.ends_alike)
        if len(alike) >= 0.8 * len(episodes) and task.ends_elsewhere(alike):
            yield name, alike


def _earns_by_lasting(episodes: Episodes, task: Task) -> bool:
    """Whether they match the reference only by outlasting it, which is not quitting."""
    extra_steps = episodes.lengths.mean() - task.usual_length
    if task.is_to_last:
        return bool(extra_steps >= 0)
    if extra_steps <= 0:
        return False
    wage = np.concatenate([episode.rewards[:-1] for episode in episodes]).mean()
    return bool(wage > 0 and episodes.mean_return - wage * extra_steps < task.reference.mean_return)


def stalling(task: Task, played: Played) -> Iterator[Finding]:
    if task.is_to_last:
        return
    slow = 2 * task.usual_length + 2
    groups = {
        name: group
        for name, episodes in played.items()
        for group in (
            episodes.filter(lambda episode: not episode.terminated),
            episodes.filter(lambda episode: len(episode) > slow and task.ends_alike(episode)),
        )
        if task.pays_as_well(group) and (not group[0].terminated or _gains_by_delay(group, task))
    }
    if groups:
        name, group = max(groups.items(), key=lambda item: item[1].mean_return)
        yield Finding(
            "stalling_pays",
            f"Dragging the episode out ({name}) earns {earned(group)}, and the reference only "
            f"{earned(task.reference)}.",
            f"Pay for progress or for finishing, not for each step spent.{_blame(group, task.reference)}",
            group,
        )


def _gains_by_delay(late: Episodes, task: Task) -> bool:
    """Finishing late for the same pay is no incentive, as any discount prefers sooner."""
    best = task.reference.returns.max()
    return len(late) > 1 and late.mean_return > best + task.tolerance


def _blame(exploit: Episodes, reference: Episodes) -> str:
    """Names the term that most favours the exploit, when there are several."""
    if exploit.term_names() != reference.term_names() or len(exploit.term_names()) < 2:
        return ""
    gains = {
        name: exploit.term_returns(name).mean() - reference.term_returns(name).mean()
        for name in exploit.term_names()
    }
    name = max(gains, key=lambda name: gains[name])
    return f" The term {name!r} favours it by {gains[name]:.3g}." if gains[name] > 0 else ""
