"""Row operations on nested arrays."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from unitylab.data.columns import Latest, lengthen, reorder


@given(st.lists(st.tuples(st.booleans(), st.lists(st.integers(0, 5), unique=True)), max_size=30))
def test_latest_is_a_table_whatever_it_puts_off(moves):
    latest, expected = Latest(), {}
    for turn, (writes, slots) in enumerate(moves):
        if writes:
            expected |= {slot: 10 * turn + slot for slot in slots}
            latest.put(np.array(slots, np.intp), {"value": 10 * turn + np.array(slots, int)})
        elif known := [slot for slot in slots if slot in expected]:
            assert latest.take(np.array(known, np.intp))["value"].tolist() == [expected[s] for s in known]


@given(st.permutations(range(6)))
def test_reordering_in_place_is_indexing(order):
    pictures = np.random.default_rng(0).integers(256, size=(6, 3, 30, 30), dtype=np.uint8)
    columns = {"pictures": pictures[:4].copy(), "empty": np.zeros((4, 0))}
    lengthen(columns, 6)
    columns["pictures"][4:] = pictures[4:]
    reorder(columns, np.array(order))
    assert (columns["pictures"] == pictures[order]).all()
