"""Checks of whole sensors: do they follow the game, and this agent's part of it?"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.findings import Finding
from unitylab.diagnosis.checking.columns import Sensor
from unitylab.diagnosis.checking.sample import RANDOM, Sample

FEWEST_STEPS = 200  # before anything is said never to happen
_REMEDIES = {
    "values": "See that CollectObservations reads the objects anew each time, and not values kept from "
    "before.",
    "rays": "With the agent selected in Play mode, watch its rays in the Scene view. Check the Ray Layer "
    "Mask, the Ray Length and the vertical offsets, and that they do not start inside the agent's own "
    "collider.",
    "bulk": "For a camera, check the component's Camera field and that camera's Culling Mask; without a "
    "display, cameras render nothing. For a grid or a buffer, check its tags, or the code that fills it.",
}


def is_still(values: Array) -> Array:
    """For each column, whether it changes by no more than rounding does."""
    return np.ptp(values, axis=0) <= 1e-6 * abs(values).max(0)


def frozen_sensors(sample: Sample) -> Iterator[tuple[Sensor, Finding]]:
    moves = (sample.after != sample.before).any(0)
    for sensor in sample.sensors if len(sample.moves) >= FEWEST_STEPS else ():
        # A goal, or a target's place, may well hold for a whole episode, if something else moves.
        may_hold = sensor.spec.is_goal or (sensor.kind != "rays" and not sensor.spec.is_image and moves.any())
        if is_still(sample.seen[:, sensor.columns]).all() and len(sensor.columns) > 1:
            words = "never changed"
        elif not (moves[sensor.columns].any() or may_hold) and np.median(sample.runs.lengths) > 3:
            words = "changed only between episodes, and never during one,"
        else:
            continue
        sentence = f"{sensor.title} {words} in {sample.extent()}. It does not follow the game."
        yield (
            sensor,
            sample.finding(
                "frozen_sensor", sensor.title, sentence, _REMEDIES[sensor.kind], sample.spread_out()
            ),
        )


def blind_rays(sample: Sample, sensor: Sensor) -> Iterator[Finding]:
    """It needs the tags, which `UnityLab.cs` or labels= give."""
    rays = len(sensor.spec.ray_angles)
    if not rays and "RayPerception" in sensor.spec.name:
        sample.unjudged.append(f"whether {sensor.title} sees its tags. That takes UnityLab.cs, or labels=.")
    if not rays or len(sample.moves) < FEWEST_STEPS:
        return
    seen = sample.after[:, sensor.columns].reshape(len(sample.after), rays, -1)
    hits, tags = np.flatnonzero((seen[:, :, -2] == 0).any(1)), seen[:, :, :-2].any((0, 1))
    names = [label.rpartition(": ")[2] for label in sensor.spec.labels] or list(map(str, range(len(tags))))
    unseen = ", ".join(repr(names[tag]) for tag in np.flatnonzero(~tags))
    if len(hits) and len(tags) and not tags.any():
        yield sample.finding(
            "blind_rays",
            sensor.title,
            f"The rays of {sensor.title} hit something on {len(hits):,} steps, but never one of their tags "
            f"({unseen}). The agent cannot tell one thing from another.",
            "Give those tags to the objects that hold the colliders. A parent's tag does not count.",
            sample.spread_out(hits),
            nearest_hit=seen[sample.spread_out(hits), :, -1].min(1),
        )
    elif unseen:
        sample.unjudged.append(f"whether {sensor.title} can see {unseen}. No ray met that.")


def shared_observations(sample: Sample, sensor: Sensor) -> Iterator[Finding]:
    """Agents with episodes of their own that all see the same, as when each copy points at the first area."""
    steps = np.flatnonzero(sample.by(RANDOM))
    steps = steps[np.argsort(sample.clock[steps], kind="stable")]
    clock, ended, seen = (
        sample.clock[steps],
        sample.moves.ended[steps],
        sample.before[steps][:, sensor.columns],
    )
    together = np.flatnonzero(np.diff(clock) == 0)  # each of these steps was taken along with the next
    if len(together) < FEWEST_STEPS or (ended[together] != ended[together + 1]).sum() < 5:
        return
    if sample.moves.group_reward.any():
        return
    # An agent that has just restarted may look before the others have moved, or after.
    shared = ((seen[together] != seen[together + 1]).mean(0) < 0.002) & ~is_still(seen)
    if sensor.kind == "values":  # a clock, or the weather, is rightly the same for all
        change = abs(sample.after[steps] - sample.before[steps])[:, sensor.columns]
        at_restart = (np.isin(clock, clock[ended]) | np.isin(clock - 1, clock[ended])) & ~ended
        if at_restart.all() or not at_restart.any() or not (calm := ~at_restart & ~ended).any():
            return
        shared &= (
            change[at_restart].mean(0)
            > 1.5 * change[calm].mean(0) + 4 * change.std(0) / at_restart.sum() ** 0.5
        )
    elif not (shared | is_still(seen)).all():
        return
    if shared.any():
        column = sensor.columns[int(shared.argmax())]
        titles = [sensor.value_title(sensor.columns[one]) for one in np.flatnonzero(shared)[:4]]
        place, shown = (
            ", ".join(titles) if sensor.kind == "values" else sensor.title,
            steps[together[-1] + np.array([0, 1])],
        )
        yield sample.finding(
            "shared_observation",
            place,
            f"{place} was the same for all agents at each step, although their episodes begin and end apart.",
            "Each copy of the area needs its own objects. Look for a field, a static or a Find call that "
            "points every agent at one camera, target or body.",
            shown,
            **({"value": sample.before[shown, column]} if sensor.kind == "values" else {}),
        )
