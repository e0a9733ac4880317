"""`ul.audit`: does this reward pay for what was meant? It judges from behaviour alone."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from unitylab.data.episodes import Episode, Episodes, relabelled, reshaped
from unitylab.data.errors import UsageError, whole_number
from unitylab.data.findings import Report
from unitylab.data.mismatch import require_fit
from unitylab.data.protocols import PolicyLike, Reshaping
from unitylab.data.shaping import Shaping
from unitylab.diagnosis import incentives, term_checks
from unitylab.diagnosis.incentives import Task
from unitylab.diagnosis.probes import DAWDLING, Probes
from unitylab.envs.driver import Others
from unitylab.envs.environment import Environment, stepper_of
from unitylab.envs.policies import behavior_for, make_policy
from unitylab.envs.rollout import rollout_under
from unitylab.wire.demo import as_episodes
from unitylab.wire.demo.actuators import resized_for

LONGEST_EPISODE = 1000
_FEWEST_EPISODES, _ENOUGH_EPISODES = 12, 200
_PACE_STEPS = 30


def audit(
    env: Environment,
    *,
    reference: Any = None,
    behavior: str | None = None,
    others: Others = None,
    rewards: Iterable[object] | None = None,
    bounds: tuple[float | None, float | None] | None = None,
    steps: int = 150_000,
    check_pace: bool = False,
    train_mode: bool | None = None,
) -> Report:
    """Play idle, random and constant actions beside a reference, and report what the reward prefers.

    `reference` shows what was meant: demonstrations or a policy, by default the scene's expert. `rewards` are
    a model's signals, to judge those too. `bounds` are the least and greatest return that you expect.
    `steps` is the budget, in agent steps. `check_pace` also plays a little in real time.
    `others` is a policy for every other behaviour, or a dict of them by name; without it they idle.
    """
    stepper = stepper_of(env)
    stepper.require_open()
    key, limits = behavior_for(env, behavior, reference), _checked_bounds(bounds)
    signals = list(rewards) if isinstance(rewards, Iterable) else [] if rewards is None else [rewards]
    if reference is None and env.expert(key):
        reference = "expert"
    player = _Player(env, key, others, whole_number("steps", steps), train_mode, signals)
    report = Report(key, {})

    demos = _demonstrations(reference)
    policy = reference if demos is None else None
    if demos is not None:
        demos = resized_for(demos, env.behaviors[key].action_spec)
        require_fit("The reference", demos.spec, key, env.behaviors[key])
        shown = player.rescored_recording(relabelled(demos, env.behaviors[key]), report)
    else:
        shown = None if policy is None else player.play(policy, max(_FEWEST_EPISODES, player.agents))
    task = None if shown is None else Task(shown)
    played = player.probe(policy if task and not task.is_to_last else None, task.usual_length if task else 0)
    report.episodes = {**({} if shown is None else {"reference": shown}), **played}

    if task:
        report.findings += [*incentives.quitting(task, played), *incentives.stalling(task, played)]
    else:
        report.unjudged.append(
            "quitting_pays and stalling_pays need a reference for what was meant. Pass reference= a policy, "
            "or demonstrations from ul.play(env) or ul.load_demo(path)."
        )
    if player.horizon < LONGEST_EPISODE and any(player.horizon in group.lengths for group in played.values()):
        report.unjudged.append(
            f"whatever pays only after {player.horizon} steps of an episode. Raise steps= for that."
        )
    everything = _together(report.episodes.values())
    report.findings += term_checks.no_signal(
        _together(group for name, group in played.items() if name != DAWDLING)
    )
    report.findings += term_checks.weak_terms(everything, task is not None)
    report.findings += term_checks.out_of_bounds(everything, *limits)
    report.findings += term_checks.imitation_bias(signals)
    if check_pace:
        report.findings += term_checks.pace_dependent(*player.at_both_paces(policy or "random"))
    return report


class _Player:
    """Plays the audit's episodes within its budget, and scores them as the model's own signals would."""

    def __init__(
        self,
        env: Environment,
        key: str,
        others: Others,
        budget: int,
        train_mode: bool | None,
        signals: list[object],
    ) -> None:
        self._env, self._key, self._budget, self._train_mode = env, key, budget, train_mode
        self._stepper, self._others = stepper_of(env), others
        self._own = next((signal.shaping for signal in signals if isinstance(signal, Reshaping)), Shaping())
        self.agents = max(1, len(self._stepper.trackers[key].agents()))
        self.horizon = max(10, min(LONGEST_EPISODE, budget // (3 * max(self.agents, _FEWEST_EPISODES))))
        self._moves_at_start = self._stepper.moves

    def play(self, policy: PolicyLike, episodes: int, **options: Any) -> Episodes:
        options = {"max_steps": self.horizon, "train_mode": self._train_mode, **options}
        played = rollout_under(None, self._env, policy, episodes, self._key, others=self._others, **options)
        return reshaped(played, self._own, from_original=False) if self._own else played

    def probe(self, reference: PolicyLike | None, usual_length: float) -> dict[str, Episodes]:
        """Rounds of all the probes, while another fits the budget and the time that a user will wait."""
        rng = np.random.default_rng(self._stepper.rng.integers(2**31))
        guide = (
            None
            if reference is None
            else make_policy(self._env, self._key, reference, 0, deterministic=False)
        )
        probes = Probes(self._env.behaviors[self._key].action_spec, rng, guide, usual_length)
        played: defaultdict[str, list[Episode]] = defaultdict(list)
        while sum(map(len, played.values())) < _ENOUGH_EPISODES:
            before = self._moves()
            for name, episode in probes.sort(self.play(probes, max(self.agents, 2 * len(probes.round)))):
                played[name].append(episode)
            after_another = 2 * self._moves() - before
            if after_another * self.agents > self._budget or after_another > 2 * LONGEST_EPISODE:
                break
        return {name: Episodes(played[name], name=self._key) for name in probes.names if played[name]}

    def rescored_recording(self, demos: Episodes, report: Report) -> Episodes | None:
        """Under today's reward, or None if the recording does not tell what that would be."""
        shaping = self._stepper.shaping
        missing = [
            name
            for name in (*shaping.weights, *self._own.weights)
            if name not in demos.term_names(original=True)
        ]
        if missing:
            report.unjudged.append(
                f"the demonstrations, as they do not record the reweighted term {missing[0]!r}. Record them "
                "again with ul.play(env), or pass a policy."
            )
            return None
        return reshaped(reshaped(_comparable(demos, self.horizon), shaping), self._own, from_original=False)

    def at_both_paces(self, policy: PolicyLike) -> tuple[Episodes, Episodes]:
        # A player cannot be reseeded, so there the two differ by chance too.
        seed = None if self._stepper.hands_over else int(self._stepper.rng.integers(2**31))
        options = {"max_steps": min(self.horizon, _PACE_STEPS), "seed": seed, "deterministic": True}
        fast, slow = (
            self.play(policy, max(self.agents, 6), train_mode=mode, **options) for mode in (True, False)
        )
        return fast, slow

    def _moves(self) -> int:
        return self._stepper.moves - self._moves_at_start


def _demonstrations(reference: Any) -> Episodes | None:
    """None if the reference is a policy."""
    is_path = isinstance(reference, str) and (reference.endswith(".demo") or Path(reference).is_dir())
    is_recorded = isinstance(
        getattr(reference, "episodes", reference), Episode | Episodes | list | os.PathLike
    )
    return as_episodes(reference) if is_path or is_recorded else None


def _comparable(demos: Episodes, horizon: int) -> Episodes:
    """Demonstrations on the same footing as the probes, which are played to their end or to `horizon`."""
    # A stub has only part of its return. A long unfinished one stays, or short episodes would be favoured.
    ended = demos.filter(lambda episode: episode.outcome != "unfinished")
    enough = min(horizon, np.median(ended.lengths)) if ended else 0
    kept = demos.filter(lambda episode: episode.outcome != "unfinished" or len(episode) >= enough)
    cut = kept.trim(stop=horizon)  # or a long one would out-earn the probes by length alone
    for episode, part in zip(kept, cut, strict=True):
        if len(episode) >= horizon and not episode.terminated:
            part.interrupted = True  # it lasted, and must count as that
    return cut


def _together(groups: Iterable[Episodes]) -> Episodes:
    first, *rest = groups
    return Episodes([episode for group in (first, *rest) for episode in group], first.spec, first.name)


def _checked_bounds(bounds: Any) -> tuple[float, float]:
    try:
        low, high = (None, None) if bounds is None else bounds
        low, high = -np.inf if low is None else float(low), np.inf if high is None else float(high)
    except (TypeError, ValueError):
        low = high = np.nan
    if not low <= high:
        raise UsageError(f"bounds must be (least, greatest), with None for no bound, not {bounds!r}.")
    return low, high
