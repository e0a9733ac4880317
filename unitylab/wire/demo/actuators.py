"""Branch sizes that a `.demo` file does not state, and how they give way to those of a game.

Unity declares the actions in Behavior Parameters, and records those of every actuator. It sorts actuators by
name, so the declared branches lie side by side somewhere among the others.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array
from unitylab.data.episodes import Episode, Episodes, episode_from, trajectories_of
from unitylab.data.specs import ActionSpec, BehaviorSpec
from unitylab.wire.actions import MAX_OPTIONS
from unitylab.wire.observations import allocate

_MOST_LAYOUTS = 256

Sizes = tuple[int, ...]


def options_needed(chosen: Array) -> Sizes:
    """For each branch, the smallest size that has every chosen option."""
    return tuple((chosen.max(axis=0, initial=0).astype(int) + 1).tolist())


def sizes_of_all_actuators(declared: Sizes, chosen: Array, masks: Sequence[bytes]) -> Sizes:
    """The likeliest size in the game of each branch in `chosen`."""
    if chosen.shape[1] <= len(declared):
        return declared[: chosen.shape[1]]
    options = min(max(map(len, masks)), MAX_OPTIONS)
    masked = [row for row, mask in enumerate(masks) if len(mask) == options]
    forbidden = np.frombuffer(b"".join(masks[row] for row in masked), np.uint8).reshape(len(masked), options)
    needed = options_needed(chosen)

    def doubts(sizes: Sizes) -> tuple[int, int]:
        """Options chosen beyond a branch's end, and then choices that the masks would have forbidden."""
        beyond = sum(max(need - max(size, 1), 0) for need, size in zip(needed, sizes, strict=True))
        if beyond or sum(sizes) != options:
            return beyond, chosen.size if options else 0
        columns = (np.cumsum(sizes) - sizes + chosen[masked])[:, np.flatnonzero(sizes)]
        return 0, int(np.count_nonzero(np.take_along_axis(forbidden, columns, axis=1)))

    return min(itertools.islice(_layouts(declared, needed, options), _MOST_LAYOUTS), key=doubts)


def _layouts(declared: Sizes, needed: Sizes, options: int) -> Iterator[Sizes]:
    """Branch sizes to try. The agent's own actuator is named "VectorActuator", so it usually comes last."""
    for start in range(len(needed) - len(declared), -1, -1) if declared else [0]:
        stop = start + len(declared)
        sizes = (*needed[:start], *declared, *needed[stop:])
        unused = max(options - sum(sizes), 0)  # a mask covers every option, chosen or not
        for branch in [*range(start), *range(stop, len(sizes))]:
            yield (*sizes[:branch], sizes[branch] + unused, *sizes[branch + 1 :])


def resized_mask(mask: Array, old: Sizes, new: Sizes) -> Array:
    """The mask for other sizes of the same branches. Options that it did not cover are allowed."""
    if sum(old) == sum(new):  # the same options, though perhaps split otherwise
        return mask
    resized = allocate((len(mask), sum(new)), bool)
    starts = (itertools.accumulate(sizes, initial=0) for sizes in (old, new))
    for source, target, width in zip(*starts, map(min, old, new), strict=False):
        resized[:, target : target + width] = mask[:, source : source + width]
    return resized


def with_common_actions(recordings: Sequence[Episodes]) -> list[Episodes]:
    """For recordings with as many branches. One may never have used an option that another did."""
    specs = [demos.spec.action_spec for demos in recordings]
    guesses = [spec.discrete_branches for spec in specs if spec.inferred]
    if not guesses:
        return list(recordings)
    stated = min(specs, key=lambda spec: spec.inferred)
    fitted = [resized_for(demos, stated) for demos in recordings]
    if not stated.inferred and not any(demos.spec.action_spec.inferred for demos in fitted):
        return fitted
    sizes = np.max([stated.discrete_branches, *guesses], axis=0).tolist()
    widest = replace(stated, discrete_branches=sizes, inferred=True)
    return [
        _with_actions(demos, widest, range(widest.discrete_size))
        if spec.inferred or spec == stated
        else demos
        for demos, spec in zip(recordings, specs, strict=True)
    ]


def resized_for(demos: Episodes, theirs: ActionSpec) -> Episodes:
    """`demos` with another spec's branches, if that changes no choice and contradicts no stated size.

    Inferred sizes give way if the recorded options fit. A branch of one option holds no choice, so either
    side may have it alone.
    """
    ours = demos.spec.action_spec
    if ours == theirs or ours.continuous_size != theirs.continuous_size:
        return demos
    sources: list[int | None] = list(range(ours.discrete_size))  # for each of their branches, which of ours
    if ours.discrete_size != theirs.discrete_size:
        choices = [branch for branch, size in enumerate(ours.discrete_branches) if size > 1]
        if len(choices) != sum(size > 1 for size in theirs.discrete_branches):
            return demos
        sources = [choices.pop(0) if size > 1 else None for size in theirs.discrete_branches]
    for source, size in zip(sources, theirs.discrete_branches, strict=True):
        if source is None or size == ours.discrete_branches[source]:
            continue
        if not ours.inferred or any(episode.actions.discrete[:, source].max() >= size for episode in demos):
            return demos
    return _with_actions(demos, theirs, sources)


def _with_actions(demos: Episodes, actions: ActionSpec, sources: Sequence[int | None]) -> Episodes:
    spec = replace(demos.spec, action_spec=actions)
    return Episodes([_under(spec, episode, sources) for episode in demos], spec, demos.name)


def _under(spec: BehaviorSpec, episode: Episode, sources: Sequence[int | None]) -> Episode:
    runs, masks = trajectories_of([episode]), episode.action_mask or []
    chosen = spec.action_spec.empty_action(len(episode)).discrete
    kept = {branch: source for branch, source in enumerate(sources) if source is not None}
    chosen[:, list(kept)] = episode.actions.discrete[:, list(kept.values())]
    runs.moves.actions = ActionTuple(episode.actions.continuous, chosen)
    parts = [np.zeros((len(runs.frames), 0), bool) if source is None else masks[source] for source in sources]
    mask = np.concatenate(parts, axis=1) if parts else runs.frames.mask[:, :0]
    sizes = tuple(part.shape[1] for part in parts)
    runs.frames.mask = resized_mask(mask, sizes, spec.action_spec.discrete_branches)
    return episode_from(spec, runs.frames, runs.moves, None)
