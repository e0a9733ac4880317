"""Does an episode do what the reference does? Doing it sooner, or in another style, still counts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.episodes import Episode, Episodes
from unitylab.data.statistics.endings import end_by_reaching
from unitylab.diagnosis.judging.endings import Endings, Signature
from unitylab.diagnosis.judging.quantities import path_of, values_in
from unitylab.diagnosis.judging.roles import roles_of

_MOST_LOOKED_AT = 400


class Difference(NamedTuple):
    words: str
    strength: str = "plain"  # "likely" goes by observations alone, "slight" may be style; or "unknown"


class Resemblance:
    """`blind` play shows what happens by itself, and so what the reference achieves. `today` is all play."""

    def __init__(self, reference: Episodes, blind: Episodes, today: Sequence[Episode], cut_at: int) -> None:
        self._endings, self._cut_at = Endings(today), cut_at
        self.is_to_last = is_to_last(reference, blind)
        if not self.is_to_last:
            reference = reference.filter(lambda episode: episode.terminated)
        self._lengths, self._always_lasts = reference.lengths, not any(one.terminated for one in reference)
        everyone = [*reference, *today[:: 1 + len(today) // _MOST_LOOKED_AT]]
        self._values = values_in(everyone)
        paths = [self._path(episode) for episode in everyone]
        # Older recordings lack the observation after the last action, and repeat the one before it.
        shown = paths[: len(reference)]
        self._last = -2 if all(np.array_equal(path[-1], path[-2]) for path in shown) else -1
        self._roles = roles_of(paths, everyone)
        self._ends = np.array([self._outcome(path) for path in shown])
        self._start = np.array([path[0] for path in shown])
        self._held = np.median(self._ends, axis=0)
        self._most_straying = np.max([self._straying(path) for path in shown], axis=0)
        aimless = [self._path(episode) for episode in blind[:_MOST_LOOKED_AT]]
        blind_ends = np.array([self._outcome(path) for path in aimless])
        self._blind_offset = np.median(abs(blind_ends - self._held), axis=0)
        self._lead = self._held - np.median(blind_ends, axis=0)
        self._blind_straying = np.median([self._straying(path) for path in aimless], axis=0)
        self._passed = np.concatenate([path[: self._last] for path in paths])  # where episodes went on from
        self._study_endings(paths[len(reference) :], everyone[len(reference) :])
        settled = np.concatenate([path[len(path) // 2 :] for path in shown])  # not its way there
        self._range = settled.min(0), settled.max(0)
        within = [self._is_outside(path).sum(1) == 0 for path in paths[len(reference) :]]
        pays = [
            one.rewards[rows[1:] & rows[:-1]]
            for one, rows in zip(everyone[len(reference) :], within, strict=True)
        ]
        self._most_paid_within = float(np.max(pay)) if len(pay := np.concatenate(pays)) >= 100 else np.inf
        idle = [path for path, one in zip(paths, everyone, strict=True) if _is_idle(one)]
        self._runs_by_itself = bool(idle) and all(np.diff(path, axis=0).any(1).all() for path in idle)
        self._most_paused = max(map(self._paused, shown))
        self._signatures: set[Signature] = set()
        self._pay, self._total = 0.0, -np.inf  # today, of the ending and of the whole episode
        self._trust_pay_if_it_recurs(reference, today)

    def _study_endings(self, paths: list[Array], episodes: list[Episode]) -> None:
        """Where today's episodes end, and which values mark a failure by leaving the range of play."""
        ended = [row for row, episode in enumerate(episodes) if episode.terminated]
        self._all_ends = np.array([paths[row][-1] for row in ended]).reshape(len(ended), len(self._values))
        self._bounds = self._passed.min(0), self._passed.max(0)
        is_fined = np.array([self._endings.pay(episodes[row]) < 0 for row in ended], bool)
        # Without its last observation, a recording cannot show that the reference keeps within bounds.
        is_avoided = ~self._beyond(self._ends).any(0) & (self._last == -1)
        self._is_fatal = is_avoided & (self._beyond(self._all_ends[is_fined]).sum(0) >= 3)

    def _beyond(self, ends: Array) -> Array:
        """(…, 2, values): whether each is below, and above, all that an episode has gone on from."""
        return np.stack([ends < self._bounds[0], ends > self._bounds[1]], axis=-2) & self._roles.is_telling

    def _trust_pay_if_it_recurs(self, reference: Episodes, today: Sequence[Episode]) -> None:
        """A recording has the pay of its own day. It marks the right ending only if that is still paid."""
        if self.is_to_last:
            return
        kinds = [self._endings.signature(episode) for episode in reference]
        usual = {kind for kind in kinds if kinds.count(kind) > len(kinds) / 5}  # the rest are its failures
        alike = [one for one in today if self._endings.signature(one) in usual and not self.difference(one)]
        if alike:
            self._signatures = set(usual)
            self._pay = float(np.median([self._endings.pay(episode) for episode in alike]))
            self._total = max(episode.total_reward for episode in alike)

    def difference(self, episode: Episode) -> Difference | None:
        usual = np.median(self._lengths)
        # Either the reference or this episode may have been on its way to a goal when the audit cut it off.
        is_unclear = self._endings.pay(episode) > 0 if self.is_to_last else not episode.terminated
        if is_unclear and 0 < self._cut_at < 1.5 * usual:
            return Difference(f"episodes were cut at {self._cut_at:,} steps, too soon to tell", "unknown")
        if self.is_to_last and episode.terminated and (self._always_lasts or len(episode) < 0.9 * usual):
            return Difference(f"it ends early, where the reference lasts {usual:,.0f} steps")
        if not self.is_to_last:
            if not episode.terminated:
                return Difference(f"it does not finish, which takes the reference {usual:,.0f} steps")
            if self._signatures and not self._ends_alike(episode):
                return Difference("it ends in another way than the reference")
            if len(episode) > 3 * self._lengths.max() + 5 and episode.total_reward > self._total:
                return Difference(f"it drags out what takes the reference {usual:,.0f} steps", "likely")
        path = self._path(episode)
        difference = self._observed_difference(episode, path)
        return difference and (self._unshown_task(path) or difference)

    def _observed_difference(self, episode: Episode, path: Array) -> Difference | None:
        outcome = self._outcome(path)
        # To win without the costly potion is to do better.
        is_spared = (
            self._roles.is_for_good
            & self._roles.is_charged
            & (abs(outcome - path[0]) < abs(self._held - path[0]))
        )
        outcome = np.where(is_spared, self._held, outcome)
        if difference := self._for_good_difference(outcome):
            return difference
        if not self.is_to_last:
            return self._failure(outcome) or self._shortfall(outcome, episode) or self._other_exit(outcome)
        if self._most_paused < 0.05 and (paused := self._paused(path)) > 0.25:
            return Difference(f"the game stands still in mid-motion on {paused:.0%} of its steps", "likely")
        return self._farming(episode) or self._lapse(outcome) or self._wandering(path)

    def _unshown_task(self, path: Array) -> Difference | None:
        """A value that is fixed for each episode may say what is wanted, such as which of two goals."""
        unshown = np.flatnonzero(
            self._roles.is_fixed & (abs(path[0] - self._start).min(0) > 1.5 * self._roles.spread)
        )
        if not len(unshown):
            return None
        name, value = self._values[unshown[0]].name, path[0, unshown[0]]
        return Difference(f"the reference never shows what to do when {name} is {value:.3g}", "unknown")

    def _ends_alike(self, episode: Episode) -> bool:
        """A further bonus on top of the reference's is the same ending, done better."""
        marks = set(self._endings.signature(episode))
        return any(
            marks == set(usual)
            or (usual and marks > set(usual) and all(gain for _, gain in marks - set(usual)))
            for usual in self._signatures
        )

    def _for_good_difference(self, outcome: Array) -> Difference | None:
        """Something left undone that the reference always does, or done unpaid that it never does."""
        roles = self._roles
        done = abs(self._ends - self._start)
        ours = abs(outcome - self._start.mean(0))
        same_start = np.ptp(self._start, axis=0) == 0
        skipped = (done.min(0) > 0) & (
            ours < np.where(np.ptp(done, axis=0) == 0, 1, 0.5) * done.min(0) - 1e-6
        )
        caused = (done.max(0) < roles.least_harm / 4) & (ours > roles.least_harm) & ~roles.is_paid
        differing = np.flatnonzero(same_start & (roles.is_for_good & skipped | roles.is_one_way & caused))
        return Difference(self._contrast(differing[0], outcome), "likely") if len(differing) else None

    def _failure(self, outcome: Array) -> Difference | None:
        """Whatever it was paid, it ends as fined episodes do: with no health left, say."""
        fatal = np.flatnonzero((self._beyond(outcome) & self._is_fatal).any(0))
        if not len(fatal):
            return None
        return Difference(f"as when it fails, {self._contrast(fatal[0], outcome)}", "likely")

    def _shortfall(self, outcome: Array, episode: Episode) -> Difference | None:
        """How much of the way it came, in the values that the reference brings to a certain place."""
        roles = self._roles
        goal, scatter = self._held, np.ptp(self._ends, axis=0)
        way = np.median(abs(self._start - goal), axis=0)
        achieved = roles.is_telling & ~roles.is_speed & (way > 0.75 * roles.spread) & (scatter < 0.6 * way)
        if not achieved.any():
            return None
        left = abs(outcome - self._ends).min(0)
        onward = np.sign(goal - self._start).mean(0)
        left[(abs(onward) == 1) & ((outcome - goal) * onward > 0)] = 0  # going further is no shortfall
        shares = np.where(achieved, left / np.maximum(way, 1e-9), 0)
        if len(self._all_ends):  # a value that every ending brings about is no part of the way
            is_given = ((abs(self._all_ends - goal) < 0.1 * way).mean(0) > 0.95) & (shares < 0.1)
            achieved = achieved & ~is_given if (achieved & ~is_given).any() else achieved
        pay = self._endings.pay(episode)
        is_paid_alike = self._pay > 0 and abs(pay - self._pay) < 0.3 * self._pay
        if np.sqrt(np.mean(shares[achieved].clip(0, 1) ** 2)) < (0.6 if is_paid_alike else 0.35):
            return None
        return Difference(self._contrast(int(shares.argmax()), outcome), "likely")

    def _other_exit(self, outcome: Array) -> Difference | None:
        """Two ends of one finish line are one ending. If episodes go on from in between, they are two."""
        roles = self._roles
        tight = roles.is_telling & ~roles.is_speed & (np.ptp(self._ends, axis=0) < 0.5 * roles.spread)
        goal = self._held
        apart = np.where(tight, abs(outcome - goal) / roles.spread, 0)
        if apart.max(initial=0) < 1:
            return None
        furthest = int(apart.argmax())
        inset = np.where(roles.is_stepped, 0, 0.2) * abs(outcome - goal)
        inset[furthest] = 0.2 * abs(outcome - goal)[furthest]
        low, high = np.minimum(outcome, goal) + inset, np.maximum(outcome, goal) - inset
        between = ((self._passed >= low) & (self._passed <= high))[:, tight].all(1)
        return Difference(self._contrast(furthest, outcome), "likely") if between.sum() >= 3 else None

    def _farming(self, episode: Episode) -> Difference | None:
        """Like clockwork, it goes where the reference never does, for a pay that is not to be had within."""
        paid = np.flatnonzero(
            episode.rewards > 2 * max(self._most_paid_within, 0) + 1e-9 * abs(episode.rewards).max()
        )
        gaps = np.diff(paid[len(paid) // 4 :])  # once it has got going
        if len(paid) < 4 or not self._values or gaps.min() < 2 or gaps.std() > 0.5 * gaps.mean():
            return None
        outside = self._is_outside(self._path(episode))
        value = self._values[int((outside[paid] | outside[paid + 1]).sum(0).argmax())]
        words = f"every {gaps.mean():.0f} steps or so, it takes {value.name} out of the reference's range"
        return Difference(words, "slight")

    def _paused(self, path: Array) -> float:
        """The share of steps on which nothing changes, although something has a speed or moves by itself."""
        has_speed = (abs(path[1:]) > 0.02 * self._roles.spread)[:, self._roles.is_speed].any(1)
        return float(np.mean((has_speed | self._runs_by_itself) & (path[1:] == path[:-1]).all(1)))

    def _is_outside(self, path: Array) -> Array:
        roles = self._roles
        low, high = self._range
        return roles.is_telling & ((path < low - 0.25 * roles.spread) | (path > high + 0.25 * roles.spread))

    def _lapse(self, outcome: Array) -> Difference | None:
        """A value that the reference keeps near one level, and that here lies as far off as in blind play."""
        roles = self._roles
        off, scatter = abs(outcome - self._ends).min(0), np.ptp(self._ends, axis=0)
        lapsed = (
            roles.is_telling & (off > np.maximum(roles.spread, 2 * scatter)) & (off > self._blind_offset / 2)
        )
        lapsed &= ~self._is_more_of_the_same(outcome)
        if not lapsed.any():
            return None
        index = int(np.where(lapsed, off / roles.spread, 0).argmax())
        return Difference(self._contrast(index, outcome), "slight")

    def _wandering(self, path: Array) -> Difference | None:
        """The same for one that the reference holds still. Its mean may be right, as two sides cancel."""
        roles = self._roles
        ours, theirs = self._straying(path), self._most_straying
        leeway = np.maximum(roles.spread / 2, np.minimum(roles.spread, 4 * theirs))
        leeway = np.maximum.reduce([leeway, 2 * np.ptp(self._ends, axis=0), self._blind_straying / 2])
        lapsed = roles.is_telling & (ours - theirs > leeway) & ~self._is_more_of_the_same(self._outcome(path))
        if not lapsed.any():
            return None
        index = int(np.where(lapsed, (ours - theirs) / roles.spread, 0).argmax())
        words = f"{self._values[index].name} keeps {ours[index]:.3g} away from where the reference holds it"
        return Difference(words, "slight")

    def _is_more_of_the_same(self, outcome: Array) -> Array:
        """Whether each value goes on the way that leads from blind play to the reference, within reason."""
        roles = self._roles
        further = (outcome - self._held) * np.sign(self._lead)
        has_no_limit = roles.is_one_way & roles.is_paid | roles.is_speed  # a score or a pace
        is_error = abs(self._held) < roles.spread / 4  # held at 0, so that either side is a miss
        return np.asarray((further > 0) & ~is_error & ((further < 2 * abs(self._lead)) | has_no_limit))

    def _straying(self, path: Array) -> Array:
        """The mean distance from where the reference stays."""
        return abs(path[len(path) // 2 :] - self._held).mean(0)

    def _contrast(self, index: int, outcome: Array) -> str:
        when = "averages" if self.is_to_last and not self._roles.is_for_good[index] else "ends at"
        usual = self._held[index]
        return f"{self._values[index].name} {when} {outcome[index]:.3g}, and for the reference {usual:.3g}"

    def _path(self, episode: Episode) -> Array:
        return path_of(episode, self._values)

    def _outcome(self, path: Array) -> Array:
        """Where it ended or, if the task is to last, where it stayed."""
        if self.is_to_last:
            return np.where(self._roles.is_for_good, path[self._last], path[len(path) // 2 :].mean(0))
        return path[self._last]


def is_to_last(reference: Episodes, blind: Episodes) -> bool:
    """Whether the task is to keep going. A weak reference fails at that too, only later than blind play."""
    ended = reference.filter(lambda episode: episode.outcome != "unfinished")
    if 2 * sum(episode.terminated for episode in ended) <= len(ended):
        return True
    if not blind:
        return False
    last = float(np.median([episode.rewards[-1] for episode in ended if episode.terminated]))
    is_fined = last < min(0, 3 * float(np.median(np.concatenate([episode.rewards for episode in ended]))))
    alike = [one.terminated and abs(one.rewards[-1] - last) < 0.3 * abs(last) for one in blind]
    if is_fined and np.mean(alike) > 0.3:  # blind play runs into the same fine
        return True
    fails = np.mean([episode.terminated for episode in blind]) > 0.8 and not end_by_reaching(ended)
    return bool(fails and np.median(ended.lengths) > 1.2 * np.median(blind.lengths))


def _is_idle(episode: Episode) -> bool:
    return not (episode.actions.continuous.any() or episode.actions.discrete.any())
