"""From the records of a `.demo` file to episodes, each observation paired with the action taken from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array, take
from unitylab.data.episodes import Episode, Episodes
from unitylab.data.frames import Frames
from unitylab.data.shaping import with_group
from unitylab.data.specs import BehaviorSpec, ObservationSpec, split_branches
from unitylab.wire.actions import is_blank
from unitylab.wire.demo.actions import Layout, read_actions
from unitylab.wire.demo.bare import stacked_vectors
from unitylab.wire.demo.file import DemoFile, Faults, parse_demo
from unitylab.wire.demo.sensors import Column, not_finite, read_columns
from unitylab.wire.errors import WireError
from unitylab.wire.messages import Message
from unitylab.wire.pixel_order import PixelOrder, from_hwc, order_matters, order_shown
from unitylab.wire.records import Records, decode_records


@dataclass(frozen=True)
class Conventions:
    """How the recorder behaved. Every generation writes the same header, so this is read from its habits."""

    action_offset: int  # the answer to record i's observation is in record i + this
    done_starts_next: bool  # a done record already shows the next episode, and the final observation is lost

    @staticmethod
    def of(demo: DemoFile) -> "Conventions":
        if demo.is_bare:
            return Conventions(1, True)
        first, last = _first_readable(demo), demo.records[-1]
        # The oldest pairs hold the action taken after observing, which leaves the last one blank. A truncated
        # file has lost that sign, but still has the two brain fields that the next recorder dropped.
        only_floats = not (first.action_info.continuous_actions or first.action_info.discrete_actions)
        blank_at_end = bool(last.agent_info.observations) and is_blank(last.action_info)
        oldest = bool(stacked_vectors(demo.brain)) or (
            blank_at_end and only_floats and not is_blank(first.action_info)
        )
        return Conventions(0 if oldest else 1, oldest or first.agent_info.id < 0)


def read_episodes(data: bytes, pixel_order: PixelOrder) -> tuple[Episodes, list[str]]:
    """The episodes in a file's bytes, and what a user should be told about the file."""
    demo = parse_demo(data)
    if not demo.records:
        raise WireError(f"it {demo.damage}" if demo.damage else "it is empty: nothing was recorded")
    conventions = Conventions.of(demo)
    moves = _transition_starts(demo, conventions)
    if not len(moves):
        problem = "holds no action together with its outcome"
        raise WireError(f"it {problem}, and {demo.damage}" if demo.damage else f"it {problem}")

    infos, answers = [record.agent_info for record in demo.records], moves + conventions.action_offset
    columns, unseen, sensor_notes = read_columns(infos)
    actions, untaken = read_actions(demo.brain, [pair.action_info for pair in demo.records], answers.tolist())
    rewards = np.array([(info.reward, info.group_reward) for info in infos], np.float32)
    unpaid = dict.fromkeys(not_finite(rewards), "the reward is NaN or infinite")
    sound, losses = _sound([(moves, unseen), (moves + 1, unpaid | unseen), (answers, untaken)])
    moves, actions = moves[sound], take(actions, sound)

    layout = Layout.of(demo.brain, actions, [infos[row].action_mask for row in moves.tolist()])
    notes = [*([demo.damage] if demo.damage else []), *sensor_notes, *losses, *layout.notes]
    notes += _put_pixels_in_order(demo, columns, pixel_order)
    spec = BehaviorSpec(_sensor_specs(demo, columns), layout.spec)
    for info in infos:  # decoded already
        info.ClearField("observations")
    records = decode_records(infos, [], layout.mask_spec)
    records.frames = Frames([column.values for column in columns], layout.mask(records.frames.mask))
    episodes = _episodes(demo, spec, records, layout.actions(actions), moves, conventions)
    return Episodes(episodes, spec, demo.brain.brain_name), notes


def _first_readable(demo: DemoFile) -> Message:
    return next(record for record in demo.records if record.agent_info.observations)


def _transition_starts(demo: DemoFile, conventions: Conventions) -> Array:
    """The records whose next record shows what came of them, or would if neither were corrupt."""
    if conventions.done_starts_next:
        return np.arange(len(demo.records) - 1)
    done = np.array([record.agent_info.done for record in demo.records])
    agent = np.array([record.agent_info.id for record in demo.records])
    corrupt = np.array([not record.agent_info.observations for record in demo.records])
    return np.flatnonzero(~done[:-1] & ((agent[:-1] == agent[1:]) | corrupt[:-1] | corrupt[1:]))


def _sound(needs: list[tuple[Array, Faults]]) -> tuple[Array, list[str]]:
    """Which transitions are sound, and a note on the others.

    `needs` has an entry for each part of a transition: the record that each takes it from, and its faults.
    """
    sound = np.ones(len(needs[0][0]), bool)
    met: Faults = {}
    for rows, faults in needs:
        hit = np.isin(rows, list(faults))
        sound &= ~hit
        met = {row: faults[row] for row in rows[hit].tolist()} | met
    if not met:
        return sound, []
    first = min(met)
    if not sound.any():
        raise WireError(met[first], first)
    return sound, [
        f"is loaded without {np.count_nonzero(~sound):,} of its {len(sound):,} steps, which no learner could "
        f"use. Its episodes are split there. The first fault is at record {first}: {met[first]}"
    ]


def _sensor_specs(demo: DemoFile, columns: list[Column]) -> list[ObservationSpec]:
    """The oldest files say how many frames their one vector holds."""
    stack, specs = stacked_vectors(demo.brain), [column.sensor.spec for column in columns]
    return [
        replace(spec, stack=stack) if stack and len(spec.shape) == 1 and spec.shape[0] % stack == 0 else spec
        for spec in specs
    ]


def _is_ours(demo: DemoFile) -> bool:
    """Whether `save_demo` wrote it. Unity's recorder adds a trailer, and never stores an action twice."""
    action = _first_readable(demo).action_info
    twice = action.vector_actions_deprecated and (action.continuous_actions or action.discrete_actions)
    return not demo.has_trailer and (bool(twice) or (is_blank(action) and not demo.damage))


def _put_pixels_in_order(demo: DemoFile, columns: list[Column], order: PixelOrder) -> list[str]:
    """Mend the images that lie otherwise than declared. Returns a note if that took a guess."""
    if _is_ours(demo):
        return []
    doubtful = {
        index: column
        for index, column in enumerate(columns)
        if column.sensor.spec.is_image and not (column.sensor.channels_last or column.compressed)
        if order_matters(column.values)
    }
    if not doubtful:
        return []
    sure = True
    if order == "auto":
        pngs = [column.values for column in columns if column.compressed]
        order, sure = order_shown([column.values for column in doubtful.values()], pngs)
    if order == "hwc":
        for column in doubtful.values():
            column.values = from_hwc(column.values)
    names = ", ".join(repr(column.sensor.spec.name or index) for index, column in doubtful.items())
    guess = (
        f"does not tell the order of the pixels in its uncompressed images ({names}). They are read as "
        f"{order!r}, and are scrambled if that is wrong. Use ul.load_demo(path, pixel_order='hwc') if "
        "Unity's package 3.0.0-exp.1 to 4.0.0 recorded them, or 'chw' if a later one did"
    )
    return [] if sure else [guess]


def _episodes(
    demo: DemoFile,
    spec: BehaviorSpec,
    records: Records,
    actions: ActionTuple,
    moves: Array,
    conventions: Conventions,
) -> Iterator[Episode]:
    grouped = records.group_id.any() or records.group_reward.any()
    breaks = np.flatnonzero(records.done[moves[:-1] + 1] | (np.diff(moves) > 1)) + 1
    for start, stop in zip([0, *breaks], [*breaks, len(moves)], strict=True):
        first, last = int(moves[start]), int(moves[stop - 1]) + 1
        ended = records.done[last] and not demo.records[last].unfinished
        final_is_lost = ended and conventions.done_starts_next
        rows = np.array([*range(first, last), last - 1]) if final_is_lost else slice(first, last + 1)
        frames = take(records.frames, rows)
        outcomes = slice(first + 1, last + 1)
        episode = Episode(
            spec,
            frames.sensors,
            take(actions, slice(start, stop)),
            records.reward[outcomes],
            terminated=ended and not records.interrupted[last],
            interrupted=ended and records.interrupted[last],
            agent_id=records.agent_id[first],
            action_mask=split_branches(spec.action_spec, frames.mask) if frames.mask.any() else None,
        )
        if grouped:
            paid = with_group(episode.rewards, episode.terms, records.group_reward[outcomes])
            episode.rewards, episode.terms = episode.original_rewards, episode.original_terms = paid
        yield episode
