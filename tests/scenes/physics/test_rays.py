import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unitylab as ul
from unitylab.scenes.physics.rays import LENGTH, look, ray_sensor, sweep

SENSOR = ray_sensor("Rays", (0, 90, -90), ("crate", "wall"))


def seen(*boxes, heading=0.0, height=0.5):
    """A row for each ray, from the origin."""
    place = np.zeros((1, 2)), np.array([height]), np.array([heading])
    return look(SENSOR, *place, np.array([boxes], float)).reshape(3, 4)


def test_each_ray_names_the_nearest_thing_and_how_far_its_sphere_went():
    crate, wall = (0, 4.5, 1, 1, 1, 0), (0, 8, 5, 1, 1, 1)
    miss = [0, 0, 1, 1]
    np.testing.assert_allclose(seen(wall, crate), [[1, 0, 0, 0.25], miss, miss])
    np.testing.assert_allclose(seen(wall, crate, heading=np.pi / 2), [miss, miss, [1, 0, 0, 0.25]])
    assert SENSOR.labels[3:5] == ("ahead: distance", "90° right: crate")


def test_a_low_box_is_grazed_or_passed_over():
    assert seen((0, 4, 1, 1, 0.1, 0))[0, 3] == pytest.approx((3 - 0.3) / LENGTH)
    assert seen((0, 4, 1, 1, 0.1, 0), height=0.7)[0, 2] == 1


def test_a_box_that_is_touched_is_seen_but_one_that_is_overlapped_is_not():
    np.testing.assert_allclose(seen((0, 1.5, 1, 1, 1, 0))[:, 0], [1, 0, 0])
    assert seen((0, 1.4, 1, 1, 1, 0))[:, 2].all()


@given(st.integers(0, 10_000))
def test_a_sweep_agrees_with_marching_the_circle_in_small_steps(seed):
    rng = np.random.default_rng(seed)
    start, half, radius = rng.uniform(-5, 5, 2), rng.uniform(0.2, 2, 2), rng.uniform(0, 0.5)
    angle = np.arctan2(*-start) + rng.normal(0, 0.5)
    along, distances = np.array([np.sin(angle), np.cos(angle)]), np.linspace(0, LENGTH, 12_001)
    outside = np.maximum(np.abs(start + distances[:, None] * along) - half, 0)
    expected = distances[np.hypot(*outside.T) <= radius].min(initial=LENGTH)
    if expected > 0:
        assert sweep(*start, *along, *half, radius) == pytest.approx(expected, abs=2e-3)


def test_ray_angles_are_for_display_and_must_fit_the_values():
    assert ul.ObservationSpec((6,), ray_angles=[0, 30]) == ul.ObservationSpec((6,))
    with pytest.raises(ul.UnityLabError, match="2 rays cannot share"):
        ul.ObservationSpec((7,), ray_angles=[0, 30])
