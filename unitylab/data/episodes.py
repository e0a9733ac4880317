"""Recorded experience: rollouts, evaluations and demonstrations alike."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from unitylab._display import Displayable, views
from unitylab.data.actions import ActionTuple
from unitylab.data.canvas import Canvas, Painter
from unitylab.data.columns import Array, join, take
from unitylab.data.errors import UsageError
from unitylab.data.extras import import_extra
from unitylab.data.frames import Frames, as_stored
from unitylab.data.labels import labelled_like
from unitylab.data.mismatch import require_fit
from unitylab.data.observations import Observations
from unitylab.data.origin import Origin, mode_in_words, mode_of
from unitylab.data.shaping import GROUP, OFF, RewardFunction, Shaping, sensed_terms
from unitylab.data.specs import BehaviorSpec, ObservationSpec, reward_sensors, split_branches
from unitylab.data.step_table import step_table
from unitylab.data.text import counted
from unitylab.data.transitions import Moves, Trajectories, Transitions, frames_along


class Episode(Displayable):
    """One agent's episode of T transitions.

    `obs` has T + 1 rows per sensor, by position or name. Row t of `actions` answers observation t and earns
    `rewards[t]`. An episode that is neither `terminated` nor `interrupted` is a recording that stopped
    midway.
    """

    _origin = Origin()

    def __init__(
        self,
        spec: BehaviorSpec,
        obs: Sequence[ArrayLike],
        actions: ActionTuple,
        rewards: ArrayLike,
        *,
        terminated: bool = False,
        interrupted: bool = False,
        agent_id: int = 0,
        action_mask: Sequence[ArrayLike] | None = None,
        terms: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        self.spec = spec
        self.actions = actions
        self.rewards = np.asarray(rewards, np.float32)
        named = {"other": self.rewards} if terms is None else terms
        self.terms = {name: np.asarray(values, np.float32) for name, values in named.items()}
        self.original_rewards, self.original_terms = self.rewards, self.terms
        self.terminated, self.interrupted, self.agent_id = bool(terminated), bool(interrupted), int(agent_id)
        allowed = np.zeros((len(self) + 1, sum(spec.action_spec.discrete_branches)), bool)
        mask = np.concatenate(action_mask, axis=-1).astype(bool) if action_mask else allowed
        self._frames = Frames(Observations(map(as_stored, obs), spec.observation_specs), mask)
        self._painter: Painter | None = None
        self._check_shapes(allowed.shape)
        if terms is None and (sensors := reward_sensors(spec)):
            outcomes = [sensor[1:] for sensor in self.raw_obs]
            self.terms = self.original_terms = sensed_terms(sensors, outcomes, self.rewards)

    @cached_property
    def obs(self) -> Observations:
        return self._frames.floats()

    @property
    def raw_obs(self) -> list[Array]:
        """Like `obs`, but 8-bit images stay bytes."""
        return self._frames.sensors

    @property
    def action_mask(self) -> list[Array] | None:
        """Per branch, (T + 1, options), true where forbidden."""
        return split_branches(self.spec.action_spec, self._frames.mask) or None

    @property
    def total_reward(self) -> float:
        return float(self.rewards.sum(dtype=np.float64))

    @property
    def outcome(self) -> str:
        return "finished" if self.terminated else "interrupted" if self.interrupted else "unfinished"

    def picture(self, step: int = 0) -> Canvas | None:
        """The scene at observation `step`, if the episode was played in a scene that draws itself."""
        if self._painter is None:
            return None
        return self._painter({name: column[step] for name, column in self._frames.snapshot.items()})

    def save_gif(self, path: str | os.PathLike[str], fps: int = 10, width: int = 400) -> None:
        """Write the scene's picture, or else the first camera's, as an animation of `fps` steps a second."""
        views("inspector.exports").save_gif(self, path, fps, width)

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Write a replay as one page that needs neither a kernel nor a network."""
        views("inspector.exports").save_html(self, path)

    def to_frame(self) -> Any:
        """A pandas table with a row per observation: its values by label, the action, and what that earned.

        Images are left out.
        """
        rewards = {"reward": self.rewards, **{f"term/{name}": values for name, values in self.terms.items()}}
        return step_table(self.spec, self.raw_obs, self.actions, rewards)

    def __len__(self) -> int:
        return len(self.rewards)

    def __getitem__(self, steps: slice) -> Episode:
        """The same episode trimmed to a run of transitions: `episode[10:50]`."""
        kept = range(len(self))[steps] if isinstance(steps, slice) else range(0)
        if not kept or kept.step != 1:
            raise UsageError(f"Trim an episode to a run of its {len(self)} steps, as in episode[:20].")
        whole = trajectories_of([self], keep_snapshots=True)
        frames = take(whole.frames, slice(kept.start, kept.stop + 1))
        return with_origin(
            episode_from(self.spec, frames, take(whole.moves, steps), self._painter), self._origin
        )

    def __repr__(self) -> str:
        facts = [f"agent {self.agent_id}", counted(len(self), "step"), f"return {self.total_reward:.4g}"]
        return f"Episode({', '.join(filter(None, [*facts, self.outcome, mode_in_words(self._origin.mode)]))})"

    def _check_shapes(self, mask_shape: tuple[int, ...]) -> None:
        steps, actions = len(self), self.spec.action_spec
        if steps == 0:
            raise UsageError("An episode needs at least one transition.")
        observed = [(steps + 1, *sensor.shape) for sensor in self.spec.observation_specs]
        for name, found, wanted in [
            ("rewards", self.rewards.shape, (steps,)),
            ("obs", [sensor.shape for sensor in self.raw_obs], observed),
            ("actions.continuous", self.actions.continuous.shape, (steps, actions.continuous_size)),
            ("actions.discrete", self.actions.discrete.shape, (steps, actions.discrete_size)),
            ("action_mask", self._frames.mask.shape, mask_shape),
            *((f"terms[{name!r}]", values.shape, (steps,)) for name, values in self.terms.items()),
        ]:
            if found != wanted:
                raise UsageError(
                    f"With {counted(steps, 'reward')}, {name} must have shape {wanted}, not {found}."
                )


class Episodes(Displayable, Sequence[Episode]):
    """Episodes of one behaviour. Slice them, add them with `+`, or `filter` them."""

    # These two describe a whole evaluation, so a part of it, or a sum, does not inherit them.
    _sampled: Episodes | None = None
    _stuck = 0

    def __init__(
        self, episodes: Episode | Iterable[Episode], spec: BehaviorSpec | None = None, name: str = ""
    ) -> None:
        self._episodes = [episodes] if isinstance(episodes, Episode) else list(episodes)
        for episode in self._episodes:
            if not isinstance(episode, Episode):
                raise UsageError(f"Episodes holds Episode objects, not {episode!r:.80}. Join sets with +.")
        if spec is None and not self._episodes:
            raise UsageError("Give at least one episode, or a spec.")
        self.spec = spec or self._episodes[0].spec
        self.name = name  # the behaviour's
        for episode in self._episodes:
            if episode.spec is not self.spec:
                require_fit("These episodes", self.spec, "The added episode", episode.spec)

    @property
    def returns(self) -> Array:
        return np.array([episode.total_reward for episode in self])

    @property
    def lengths(self) -> Array:
        return np.array([len(episode) for episode in self], int)

    @property
    def mean_return(self) -> float:
        return float(self.returns.mean()) if self._episodes else float("nan")

    @property
    def mode(self) -> str | None:
        """How a model chose the actions: "likeliest", "sampled" or "mixed". None for other policies."""
        return mode_of(episode._origin for episode in self)

    @property
    def sampled(self) -> Episodes | None:
        """What `evaluate` also played with sampled actions, if the likeliest ones got stuck in loops."""
        return self._sampled

    def filter(self, fn: Callable[[Episode], object]) -> Episodes:
        """The episodes for which `fn` is true."""
        return Episodes(filter(fn, self), self.spec, self.name)

    def term_names(self, original: bool = False) -> list[str]:
        """The names of the reward's terms, as shaped or as the environment paid them."""
        groups = (episode.original_terms if original else episode.terms for episode in self)
        return list(dict.fromkeys(name.removeprefix(OFF) for terms in groups for name in terms))

    def term_returns(self, name: str) -> Array:
        """What each episode earned from one term."""
        return np.array([np.sum(episode.terms.get(name, 0), dtype=np.float64) for episode in self])

    def rescore(self, fn: RewardFunction | None = None, /, **weights: float) -> Episodes:
        """These episodes as `env.set_reward` with the same arguments would have paid them."""
        shaping = Shaping(fn, weights)
        if self._episodes:
            shaping.require_terms(self.term_names(original=True))
        return reshaped(self, shaping)

    def what_if(self) -> Any:
        """A widget with a slider for each term and for gamma, which re-ranks these episodes."""
        return views("reports.what_if").WhatIf(self)

    def trim(self, start: int | None = None, stop: int | None = None) -> Episodes:
        """Each episode cut to `episode[start:stop]`. Those with no steps left are dropped."""
        kept = (episode[start:stop] for episode in self if range(len(episode))[start:stop])
        return Episodes(kept, self.spec, self.name)

    def regroup(
        self, fn: Callable[[Observations], Sequence[ArrayLike]], spec: BehaviorSpec | None = None
    ) -> Episodes:
        """The same episodes with other sensors, as when a game's have changed since a recording.

        `fn` turns one episode's `obs` into the new list. `spec` is the behaviour's that they must then fit.
        """
        regrouped = []
        for episode in self:
            given = fn(episode._frames.floats())
            sensors = [as_stored(sensor) for sensor in ([given] if isinstance(given, np.ndarray) else given)]
            found = BehaviorSpec(
                [ObservationSpec(sensor.shape[1:]) for sensor in sensors], self.spec.action_spec
            )
            spec = spec or found
            require_fit("The regrouped episodes", found, "Wanted", spec)
            twin = with_sensors(episode, spec, sensors)
            twin._check_shapes(twin._frames.mask.shape)
            regrouped.append(twin)
        return Episodes(regrouped, spec or self.spec, self.name)

    def to_frame(self) -> Any:
        """A pandas table with one row per episode, and a column for each term's total."""
        rows = [
            {
                "agent_id": episode.agent_id,
                "length": len(episode),
                "return": episode.total_reward,
                "original_return": episode.original_rewards.sum(dtype=np.float64),
                "terminated": episode.terminated,
                "interrupted": episode.interrupted,
                **{f"term/{name}": values.sum(dtype=np.float64) for name, values in episode.terms.items()},
            }
            for episode in self
        ]
        return import_extra("pandas", "to_frame()").DataFrame(rows).fillna(0)

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> Episodes: ...
    def __getitem__(self, index: int | slice) -> Episode | Episodes:
        if isinstance(index, slice):
            return Episodes(self._episodes[index], self.spec, self.name)
        return self._episodes[index]

    def __iter__(self) -> Iterator[Episode]:
        return iter(self._episodes)

    def __len__(self) -> int:
        return len(self._episodes)

    def __add__(self, other: Episode | Iterable[Episode]) -> Episodes:
        return Episodes([*self, *Episodes(other, self.spec)], self.spec, self.name)

    def __repr__(self) -> str:
        if not self._episodes:
            return "Episodes(none)"
        facts = [
            counted(len(self), "episode"),
            counted(int(self.lengths.sum()), "step"),
            f"mean return {self.mean_return:.4g} ± {self.returns.std():.2g}",
            mode_in_words(self.mode),
        ]
        return "\n  ".join([f"Episodes({', '.join(filter(None, facts))})", *caveats_on(self)])


def caveats_on(episodes: Episodes) -> list[str]:
    """A sentence for each way in which the mean return would mislead by itself."""
    caveats = []
    if sampled := episodes.sampled:
        finished = sum(episode.terminated for episode in sampled)
        caveats.append(
            f"The likeliest actions went round in a loop in {episodes._stuck:,} of "
            f"{counted(len(episodes), 'episode')}. With sampled actions, as in training, the mean return is "
            f"{sampled.mean_return:.4g}, and {finished:,} of {len(sampled):,} finish."
        )
    whole = episodes.filter(lambda episode: episode.outcome != "unfinished")
    if 0 < len(whole) < len(episodes):
        caveats.append(
            f"Without the {counted(len(episodes) - len(whole), 'unfinished episode')}, the mean return is "
            f"{whole.mean_return:.4g}."
        )
    return caveats


def origin_of(episode: Episode) -> Origin:
    return episode._origin


def with_origin(episode: Episode, origin: Origin) -> Episode:
    if origin != episode._origin:
        episode._origin = origin
    return episode


def with_sampled(episodes: Episodes, sampled: Episodes, stuck: int) -> Episodes:
    """`stuck` of `episodes` looped, and `sampled` are the same model's with sampled actions."""
    episodes._sampled, episodes._stuck = sampled, stuck
    return episodes


def with_sensors(episode: Episode, spec: BehaviorSpec, sensors: list[Array]) -> Episode:
    """A copy that has these observations, and this spec's names and labels."""
    twin = copy.copy(episode)
    vars(twin).pop("obs", None)
    twin.spec = spec
    twin._frames = replace(episode._frames, sensors=Observations(sensors, spec.observation_specs))
    return twin


def relabelled(episodes: Episodes, example: BehaviorSpec) -> Episodes:
    """The same episodes with the labels of a spec that they fit. A `.demo` file holds none."""
    twins = (with_sensors(one, labelled_like(one.spec, example), one.raw_obs) for one in episodes)
    return Episodes(twins, labelled_like(episodes.spec, example), episodes.name)


def episode_from(spec: BehaviorSpec, frames: Frames, moves: Moves, painter: Painter | None) -> Episode:
    """The episode made of one trajectory."""
    episode = Episode(
        spec,
        frames.sensors,
        moves.actions,
        moves.reward,
        terminated=moves.terminated[-1],
        interrupted=moves.interrupted[-1],
        agent_id=moves.agent_id[0],
        terms=moves.terms,
    )
    episode.original_rewards, episode.original_terms = moves.original_reward, moves.original_terms
    episode._frames, episode._painter = replace(frames, sensors=episode.raw_obs), painter
    return episode


def episode_of(spec: BehaviorSpec, run: Transitions, painter: Painter | None) -> Episode:
    """The episode made of one agent's consecutive transitions."""
    return episode_from(spec, frames_along(run), run.moves(), painter)


def split_episodes(spec: BehaviorSpec, runs: Trajectories, painter: Painter | None) -> list[Episode]:
    """One episode per trajectory."""
    episodes = []
    for start, length in zip(runs.starts.tolist(), runs.lengths.tolist(), strict=True):
        frames = take(runs.frames, slice(runs.frame_of[start], runs.frame_of[start] + length + 1))
        episodes.append(episode_from(spec, frames, take(runs.moves, slice(start, start + length)), painter))
    return episodes


def trajectories_of(episodes: Sequence[Episode], keep_snapshots: bool = False) -> Trajectories:
    """At least one episode, laid end to end for batched work."""
    frames, moves = [], []
    for number, episode in enumerate(episodes):
        steps = np.arange(len(episode))
        last = steps == steps[-1]
        frames.append(episode._frames if keep_snapshots else Frames(episode.raw_obs, episode._frames.mask))
        moves.append(
            Moves(
                actions=episode.actions,
                reward=episode.rewards,
                terms=episode.terms,
                original_reward=episode.original_rewards,
                original_terms=episode.original_terms,
                group_reward=episode.original_terms.get(GROUP, np.zeros_like(episode.rewards)),
                terminated=last & episode.terminated,
                interrupted=last & episode.interrupted,
                agent_id=np.full(len(steps), episode.agent_id),
                episode=np.full(len(steps), number),
                step=steps,
                slot=np.zeros_like(steps),
            )
        )
    return Trajectories(join(frames), join(moves), np.array([len(episode) for episode in episodes]))


def reshaped(episodes: Episodes, shaping: Shaping, from_original: bool = True) -> Episodes:
    """Copies under another reward, worked out from the original one or laid over the present one."""
    twins = [copy.copy(episode) for episode in episodes]
    for twin in twins:
        batch = trajectories_of([twin]).transitions()
        twin.rewards, twin.terms = shaping.repay(batch) if from_original else shaping.apply(batch)
        with_origin(twin, twin._origin.reshaped(shaping, from_original))
    result = Episodes(twins, episodes.spec, episodes.name)
    if episodes._sampled is None:
        return result
    return with_sampled(result, reshaped(episodes._sampled, shaping, from_original), episodes._stuck)


def painter_of(episode: Episode) -> Painter | None:
    return episode._painter
