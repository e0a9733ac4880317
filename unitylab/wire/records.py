"""AgentInfo records, between messages and arrays. Live players and `.demo` files both go through here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.frames import Frames
from unitylab.data.specs import ActionSpec, ObservationSpec
from unitylab.wire.errors import WireError
from unitylab.wire.messages import AgentInfo, Message
from unitylab.wire.notes import SENSOR as NOTES
from unitylab.wire.notes import is_notes
from unitylab.wire.observations import Sensor, allocate, decode_observations, encode_observation


@dataclass(eq=False)
class Records:
    """A row for each record. `columns.take` picks rows, such as those that are done."""

    frames: Frames
    reward: Array
    done: Array
    interrupted: Array
    agent_id: Array
    group_id: Array
    group_reward: Array
    terms: dict[str, Array] = field(default_factory=dict)  # of `reward`, as far as the game names them

    def __len__(self) -> int:
        return len(self.reward)


def decode_records(
    infos: Sequence[Message], sensors: Sequence[Sensor], actions: ActionSpec, notes: list[bytes] | None = None
) -> Records:
    """Records of one behaviour. Sizes are checked here; values, such as NaN, are left to the caller.

    If any record has a note, `notes` gets one for each.
    """
    infos = infos[:]  # as a list, since each pass over a repeated field would wrap its items anew
    observed = [info.observations for info in infos]
    if set(map(len, observed)) - {len(sensors)}:
        observed = _without_notes(observed, len(sensors), [] if notes is None else notes)
    columns = []
    for index, sensor in enumerate(sensors):
        try:
            columns.append(decode_observations([observations[index] for observations in observed], sensor))
        except WireError as error:
            raise WireError(f"in sensor {sensor.spec.name or index}, {error}", error.row) from error

    done = np.array([info.done for info in infos], bool)
    interrupted = done.copy()
    for row in done.nonzero()[0].tolist():
        interrupted[row] = infos[row].max_step_reached
    return Records(
        Frames(columns, _decode_masks(infos, sum(actions.discrete_branches))),
        reward=np.array([info.reward for info in infos], np.float32),
        done=done,
        interrupted=interrupted,
        agent_id=np.array([info.id for info in infos], np.int32),
        group_id=np.array([info.group_id for info in infos], np.int32),
        group_reward=np.array([info.group_reward for info in infos], np.float32),
    )


def _without_notes(observed: list[Any], sensors: int, notes: list[bytes]) -> list[Any]:
    """A note is nearly always last, where it is in no sensor's way."""
    lasts = [observations[-1] for observations in observed if len(observations) == sensors + 1]
    if len(lasts) == len(observed) and {last.name for last in lasts} == {NOTES}:
        notes += [last.compressed_data for last in lasts]
        return observed
    kept = [[one for one in observations if not is_notes(one)] for observations in observed]
    for row, observations in enumerate(observed):
        if len(kept[row]) != sensors:
            raise WireError(f"it has {len(kept[row])} sensors where {sensors} are expected", row)
        notes.append(next((one.compressed_data for one in observations if is_notes(one)), b""))
    return kept


def _decode_masks(infos: Sequence[Message], options: int) -> Array:
    """An agent that has never masked anything sends no mask: only one of full length forbids something."""
    mask = allocate((len(infos), options), bool)
    if options:
        packed = [info.action_mask for info in infos]
        rows = [row for row, item in enumerate(packed) if len(item) == options]
        mask[rows] = np.frombuffer(b"".join([packed[row] for row in rows]), np.uint8).reshape(-1, options)
    return mask


def encode_records(records: Records, sensors: Sequence[ObservationSpec]) -> Iterator[Message]:
    scalars = {
        "reward": records.reward.tolist(),
        "done": records.done.tolist(),
        "max_step_reached": records.interrupted.tolist(),
        "id": records.agent_id.tolist(),
        "group_id": records.group_id.tolist(),
        "group_reward": records.group_reward.tolist(),
    }
    for row, mask in enumerate(records.frames.mask):
        info = AgentInfo(
            action_mask=mask.tobytes(), **{name: column[row] for name, column in scalars.items()}
        )
        for values, spec in zip(records.frames.sensors, sensors, strict=True):
            encode_observation(values[row], spec, info.observations.add())
        yield info
