"""The observations in a `.demo` file. An odd one costs its record, and a broken sensor only itself."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unitylab.data.columns import Array
from unitylab.wire.demo.file import Faults
from unitylab.wire.errors import WireError
from unitylab.wire.messages import Message, Observation
from unitylab.wire.notes import is_notes
from unitylab.wire.observations import Sensor, decode_observations, is_png, read_sensor


@dataclass
class Column:
    """One sensor's observations, with a stand-in for any that is at fault."""

    sensor: Sensor
    compressed: bool
    values: Array


def read_columns(infos: Sequence[Message]) -> tuple[list[Column], Faults, list[str]]:
    """The usable sensors, the records that are at fault in any of them, and a note on each other sensor."""
    observed = [info.observations for info in infos]
    if any(map(is_notes, next(filter(None, observed)))):  # it began to record while unitylab was connected
        observed = [[one for one in observations if not is_notes(one)] for observations in observed]
    count = Counter(filter(None, map(len, observed))).most_common(1)[0][0]
    example = next(observations for observations in observed if len(observations) == count)
    faults = {
        row: f"it has {len(observations)} sensors where {count} are expected"
        if observations
        else "it is corrupt"
        for row, observations in enumerate(observed)
        if len(observations) != count
    }
    observed = [example if row in faults else observations for row, observations in enumerate(observed)]

    labels = [f"sensor {observation.name or index}" for index, observation in enumerate(example)]
    found = [_column([seen[index] for seen in observed], label) for index, label in enumerate(labels)]
    usable = [column for column, bad in found if column and 2 * len(bad) <= len(infos)]
    can_spare = any(column.values.size for column in usable)
    columns, notes = [], []
    for label, (column, bad) in zip(labels, found, strict=True):
        if column and (2 * len(bad) <= len(infos) or not can_spare):
            columns.append(column)
            faults = bad | faults
        elif can_spare:
            notes.append(
                f"is loaded without its {label}, which is unusable in {len(bad):,} of {len(infos):,} "
                f"records. At record {min(bad)}: {bad[min(bad)]}. Mend that sensor and record again"
            )
        else:
            raise WireError(bad[min(bad)], min(bad))
    return columns, faults, notes


def _column(observations: list[Message], label: str) -> tuple[Column | None, Faults]:
    """None if no observation can be read."""
    faults: Faults = {}
    try:
        column = _decoded(observations)
    except WireError as error:
        first, blamed = _kind(observations[0]), _kind(observations[error.row or 0])
        if first == blamed and not isinstance(first, str):  # each is sound, but together they pass a limit
            raise WireError(f"in {label}, {error}") from error
        kinds = list(map(_kind, observations))
        sound = Counter(kind for kind in kinds if not isinstance(kind, str))
        usual = sound.most_common(1)[0][0] if sound else None
        for row, kind in enumerate(kinds):
            if kind != usual:
                problem = kind if isinstance(kind, str) else "its shape or compression is not the usual one"
                faults[row] = f"in {label}, {problem}"
        if usual is None:
            return None, faults
        example = observations[kinds.index(usual)]
        column = _decoded([example if row in faults else seen for row, seen in enumerate(observations)])
    if column.values.dtype.kind == "f":
        rows = not_finite(column.values)
        column.values[rows] = 0
        faults = dict.fromkeys(rows, f"{label} is NaN or infinite") | faults
    return column, faults


def _decoded(observations: list[Message]) -> Column:
    first = observations[0]
    # A buffer sensor that was never given a size declares (0, 0). It holds nothing, like an empty vector.
    is_hollow = len(first.shape) > 1 and 0 in first.shape
    sensor = read_sensor(Observation(shape=[0], name=first.name) if is_hollow else first, channels_last=True)
    return Column(sensor, is_png(first), decode_observations(observations, sensor))


def _kind(observation: Message) -> tuple[Sensor, bool] | str:
    """The sensor that one observation shows, or else what is wrong with it."""
    try:
        column = _decoded([observation])
    except WireError as error:
        return str(error)
    return column.sensor, column.compressed


def not_finite(values: Array) -> list[int]:
    """The rows that hold NaN or infinity."""
    return np.flatnonzero(~np.isfinite(values).all(axis=tuple(range(1, values.ndim)))).tolist()
