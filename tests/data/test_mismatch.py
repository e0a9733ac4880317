import pytest
from hypothesis import given
from hypothesis import strategies as st

import unitylab as ul
from unitylab.data.mismatch import require_fit
from unitylab.data.specs import fits

RAYS, VECTOR = ul.ObservationSpec((35,), name="TopRays"), ul.ObservationSpec((8,), name="VectorSensor_size8")


def sensor(*shape, name="", stack=1):
    return ul.ObservationSpec(shape, name=name, stack=stack)


def explained(ours, theirs):
    """The lines between the two specs and the closing one."""
    with pytest.raises(ul.UnityLabError, match="specs differ") as caught:
        specs = [ul.BehaviorSpec(sensors, ul.ActionSpec(2)) for sensors in (ours, theirs)]
        require_fit("The demonstrations", specs[0], "Runner", specs[1])
    return str(caught.value).splitlines()[3:-1]


def test_a_stacked_sensor_is_found_although_its_new_name_moves_it():
    marked, cause, order = explained(
        [RAYS, VECTOR], [sensor(24, name=f"StackingSensor_size3_{VECTOR.name}"), RAYS]
    )
    assert marked.startswith("Sensor 1 differs: VectorSensor_size8 (8) in the demonstrations, but Stacking")
    assert cause == (
        "  Stacking explains it: 1 frame in the demonstrations, and 3 in Runner. "
        "To match the demonstrations, set Stacked Vectors in Behavior Parameters to 1 in Unity."
    )
    assert "sensors [0, 1] of the demonstrations are [1, 0] in Runner" in order


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        (sensor(16), sensor(24, stack=3), "would explain it: 2 frames in the demonstrations, and 3"),
        (sensor(105), RAYS, "Stacked Raycasts or Observation Stacks) to 3"),
        (sensor(3, 8, 9), sensor(12, 8, 9), "the sensor component's Observation Stacks to 1"),
        (sensor(1, 8, 9), sensor(3, 8, 9), "Grayscale"),
        (VECTOR, sensor(16, name="VectorSensor_size16"), None),  # both say that they hold one frame
        (sensor(8), sensor(9), None),
        (sensor(1), sensor(9), None),
        (sensor(3, 8, 9), sensor(6, 9, 9), None),
        (sensor(8), sensor(24, stack=2), None),
    ],
)
def test_stacking_is_blamed_only_where_it_can_be_the_cause(ours, theirs, cause):
    marked, *causes = explained([sensor(2), ours], [sensor(2), theirs])
    assert marked.startswith("Sensor 1 differs")
    assert cause in causes[0] if cause else not causes


def test_an_added_sensor_does_not_put_the_blame_on_those_after_it():
    assert explained([sensor(4), sensor(9)], [RAYS, sensor(4), sensor(9)]) == [
        "Sensor 0, TopRays (35), is only in Runner."
    ]


SENSORS = st.builds(
    ul.ObservationSpec,
    st.lists(st.integers(0, 6), max_size=3),
    name=st.sampled_from(["", "a", "StackingSensor_size2_a", "StackingSensor_size0_a", "VectorSensor_size2"]),
)


@given(st.lists(SENSORS, max_size=3), st.lists(SENSORS, max_size=3))
def test_every_mismatch_is_explained(ours, theirs):
    if not fits(*(ul.BehaviorSpec(sensors, ul.ActionSpec(2)) for sensors in (ours, theirs))):
        assert explained(ours, theirs)
