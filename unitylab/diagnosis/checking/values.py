"""Checks of the single values in a vector sensor."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.findings import Finding
from unitylab.diagnosis.checking.columns import Sensor
from unitylab.diagnosis.checking.sample import Sample
from unitylab.diagnosis.checking.sensors import FEWEST_STEPS, is_still

LARGEST, SMALLEST = 100.0, 1e-3  # for a value's greatest size


def value_findings(sample: Sample, sensor: Sensor) -> Iterator[Finding]:
    seen = sample.seen[:, sensor.columns]
    still = is_still(seen)
    for index, column in enumerate(sensor.columns):
        if not still[index]:
            yield from list(_area_offset(sample, column)) or _wild_scale(sample, column)
    if len(sample.moves) >= FEWEST_STEPS:
        yield from _constants(sample, sensor, np.flatnonzero(still & ~_in_one_hot(seen)))
        yield from _duplicates(sample, sensor)


def _constants(sample: Sample, sensor: Sensor, indices: Array) -> Iterator[Finding]:
    seen = sample.seen[:, sensor.columns]
    padding = len(sensor.columns) - 1 - max(np.flatnonzero(seen.any(0)), default=-1)
    for index in indices.tolist():
        column, steps = sensor.columns[index], sample.spread_out()
        remedy = (
            "Space Size in Behavior Parameters may be larger than what CollectObservations adds. "
            if index >= len(sensor.columns) - padding
            else "Look at the line that adds it, and remove it if it says nothing. "
        )
        yield sample.finding(
            "constant_value",
            sample.title(column),
            f"{sample.title(column)} was {seen[0, index]:g} in all {sample.extent()}.",
            f"{remedy}If only skilled play changes it, check with policy=.",
            steps,
            value=sample.before[steps, column],
        )


def _in_one_hot(seen: Array) -> Array:
    """For each column, whether it belongs to a one-hot code, some of whose places play may never reach."""
    is_flag = np.asarray(np.isin(seen, (0, 1)).all(0))
    found, start = np.zeros(len(is_flag), bool), 0
    while start < len(is_flag):
        flags = seen[:, start : start + int(np.append(is_flag[start:], False).argmin())]
        totals = flags.cumsum(1)
        whole = np.flatnonzero((totals == 1).all(0))
        size = int(whole[-1]) + 1 if len(whole) and not is_still(flags[:, : whole[-1] + 1]).all() else 0
        found[start : start + size] = True
        start += size or 1
    return found


def _wild_scale(sample: Sample, column: int) -> Iterator[Finding]:
    values = sample.seen[:, column]
    if not SMALLEST <= (size := abs(values).max()) <= LARGEST:
        steps = np.argsort(-abs(sample.after[:, column]))[:5]
        is_angle = values.min() >= 0 and 300 < size <= 360
        yield sample.finding(
            "wild_scale",
            sample.title(column),
            f"{sample.title(column)} ran from {values.min():.3g} to {values.max():.3g}. A network "
            "learns best from values of about -1 to 1.",
            "If it is an angle in degrees, it also jumps from 360 to 0: observe its sine and cosine."
            if is_angle
            else f"Divide it by about {size:.1g} where it is added. ML-Agents does not normalise by default.",
            steps,
            value=sample.after[steps, column],
        )


def _area_offset(sample: Sample, column: int) -> Iterator[Finding]:
    """Each agent keeps to a range of its own, far from the others', over several episodes."""
    agents, owner = np.unique(sample.moves.agent_id, return_inverse=True)
    settled = np.bincount(owner[sample.runs.starts]) >= 5
    if settled.sum() < 2:
        return
    low, high = np.full(len(agents), np.inf), np.full(len(agents), -np.inf)
    np.minimum.at(low, owner, sample.before[:, column])
    np.maximum.at(high, owner, sample.before[:, column])
    low, high, widest = low[settled], high[settled], (high - low)[settled].max()
    if (high > low).all() and low.max() > high.min() and np.ptp(low + high) / 2 > 1.5 * widest:
        ends = agents[settled][[high.argmin(), low.argmax()]]
        steps = [int(np.argmax(sample.moves.agent_id == agent)) for agent in ends]
        yield sample.finding(
            "world_position",
            sample.title(column),
            f"{sample.title(column)} never rose above {high.min():.3g} for agent {ends[0]}, and never "
            f"fell below {low.max():.3g} for agent {ends[1]}. What one learns is of no use to the other.",
            "It looks like a place in the world. Observe localPosition, or a difference between two "
            "positions.",
            steps,
            value=sample.before[steps, column],
        )


def _duplicates(sample: Sample, sensor: Sensor) -> Iterator[Finding]:
    alike = defaultdict(list)
    for column in sensor.columns:
        alike[sample.seen[:, column].tobytes()].append(column)
    for first, *copies in alike.values():
        if copies and len(np.unique(sample.seen[:, first])) > 4:  # flags may agree by chance
            steps = sample.spread_out()
            yield sample.finding(
                "duplicate_value",
                sample.title(copies[0]),
                f"{sample.title(copies[0])} equalled {sample.title(first)} in all {sample.extent()}.",
                "A line may have been copied without changing its axis or its object.",
                steps,
                the_one=sample.before[steps, copies[0]],
                the_other=sample.before[steps, first],
            )
