"""Unity's ray sensor: a fan of spheres, each swept level with the floor until it meets a box."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.specs import ObservationSpec
from unitylab.data.value_names import ray_labels
from unitylab.scenes.physics.arena import HALF_X, HALF_Z, TAG, TOP, X, Z
from unitylab.scenes.physics.compiling import compiled, part

RADIUS, LENGTH = 0.5, 12.0
FRAMES = 3
_TOUCHING = 1e-3  # an overlap this slight is a body at rest against a box, which its rays still see


def ray_sensor(name: str, angles: Sequence[float], tags: Sequence[str]) -> ObservationSpec:
    labels = ray_labels(angles, tags)
    return ObservationSpec(
        (FRAMES * len(labels),),
        name=f"StackingSensor_size{FRAMES}_{name}",
        labels=labels,
        stack=FRAMES,
        ray_angles=angles,
    )


def look(sensor: ObservationSpec, bodies: Array, height: Array, heading: Array, boxes: Array) -> Array:
    """One frame of `sensor` for each agent, whose rays start from its body's position, at `height`."""
    frames = np.zeros((len(bodies), len(sensor.labels)), np.float32)
    _cast(frames, np.radians(sensor.ray_angles), bodies, height, heading, boxes)
    return frames


@part
def sweep(
    x: float, z: float, along_x: float, along_z: float, half_x: float, half_z: float, radius: float
) -> float:
    """How far a circle at (x, z) from a rectangle's centre travels to touch it, or LENGTH if it never does.

    That is a thin ray against the rectangle grown by `radius`, with round corners.
    """
    if along_x < 0:  # mirror the picture, so that the ray always heads towards +x and +z
        x, along_x = -x, -along_x
    if along_z < 0:
        z, along_z = -z, -along_z
    per_x, per_z = 1 / max(along_x, 1e-12), 1 / max(along_z, 1e-12)
    enters = max((-half_x - radius - x) * per_x, (-half_z - radius - z) * per_z, 0.0)
    leaves = min((half_x + radius - x) * per_x, (half_z + radius - z) * per_z, LENGTH)
    if enters >= leaves:
        return LENGTH
    hit_x, hit_z = x + enters * along_x, z + enters * along_z
    if abs(hit_x) <= half_x or abs(hit_z) <= half_z:
        return enters
    corner_x, corner_z = math.copysign(half_x, hit_x) - x, math.copysign(half_z, hit_z) - z
    ahead, aside = corner_x * along_x + corner_z * along_z, corner_x * along_z - corner_z * along_x
    if ahead < 0 or abs(aside) > radius:
        return LENGTH
    return min(max(ahead - math.sqrt(radius**2 - aside**2), 0.0), LENGTH)


@compiled("the ray sensor", "void(f4[:, ::1], f8[::1], f8[:, :], f8[:], f8[:], f8[:, :, :])")
def _cast(frames: Array, angles: Array, bodies: Array, height: Array, heading: Array, boxes: Array) -> None:
    rays = len(angles)
    width = frames.shape[1] // rays
    miss = width - 2
    sines, cosines = np.sin(angles), np.cos(angles)
    nearest, found = np.empty(rays), np.empty(rays, np.int64)
    for i in range(len(frames)):
        sin, cos = math.sin(heading[i]), math.cos(heading[i])
        nearest[:], found[:] = LENGTH, miss
        for box in range(boxes.shape[1]):
            above = max(height[i] - boxes[i, box, TOP], 0.0)
            if above > RADIUS:
                continue
            radius = math.sqrt(RADIUS**2 - above**2)  # of the sphere's slice that is level with the box
            x, z = bodies[i, X] - boxes[i, box, X], bodies[i, Z] - boxes[i, box, Z]
            half_x, half_z = boxes[i, box, HALF_X], boxes[i, box, HALF_Z]
            gap = math.sqrt(max(abs(x) - half_x, 0.0) ** 2 + max(abs(z) - half_z, 0.0) ** 2) - radius
            if gap < -_TOUCHING or gap >= LENGTH:  # as in Unity, what a sphere starts inside is not seen
                continue
            radius += min(gap - 1e-9, 0.0)
            for ray in range(rays):
                along_x = sin * cosines[ray] + cos * sines[ray]
                along_z = cos * cosines[ray] - sin * sines[ray]
                distance = sweep(x, z, along_x, along_z, half_x, half_z, radius)
                if distance < nearest[ray]:
                    nearest[ray], found[ray] = distance, int(boxes[i, box, TAG])
        for ray in range(rays):
            frames[i, ray * width + found[ray]] = 1
            frames[i, ray * width + miss + 1] = nearest[ray] / LENGTH
