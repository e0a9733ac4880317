"""A note that cannot be read costs its names, and never the step."""

import json
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unitylab as ul
from tests.support.recorded import made_up, playing, recorded, seen
from tests.views.fixtures import MARKUP, Page
from unitylab.unity.companion.reading import Companion, NoteReader
from unitylab.views.toolkit.pictures import to_image, to_svg
from unitylab.wire import notes
from unitylab.wire.notes import Description, SensorNote, Thing

GOAL = Description(terms=("goal",))


def note(*values, described=None, layout=1):
    body = notes.write_description(described) if isinstance(described, Description) else described
    block = b"" if body is None else notes.write_block(notes.DESCRIPTION, body)
    return notes.write_notes(layout, [1], np.array([values]))[0] + block


def record(agent, data, reward=0.0, first=False):
    fields = seen(agent, 7.0, reward=reward)
    if data is not None:
        sensor = {"name": notes.ASKING, "shape": [0], "compression_type": "PNG", "compressed_data": data}
        fields["observations"].insert(0 if first else 1, sensor)
    return fields


BAD = {
    "version 2": b"ULN\x02" + note(1)[4:],
    "does not begin": b"\x01\x00\x00\x00",
    "cut short": note(1)[:-1],
    "the limit is 4,194,304": note(1) + bytes(notes.MOST_BYTES),
    "does not fit": note(1, 2),
    "does not fit its description": note(1, layout=9),
    "NaN": note(np.nan),
    "not JSON": note(1, described=b"[" * 100_000),
    "is no str": note(1, described=b'{"terms": [3]}'),
    "listed twice": note(1, 1, described=Description(terms=("a", "a"))),
    "over 100 characters": note(1, described=Description(terms=("a" * 101,))),
    "in place of a colour": note(0, 0, 0, described=Description(things=(Thing("", MARKUP, True, 1, 1),))),
    "not a PNG": note(1) + notes.write_block(notes.FRAME, b"GIF89a"),
    "too many blocks": note(1) + notes.write_block(0, b"") * 100,
}


@pytest.mark.parametrize("words", BAD)
def test_it_is_set_aside_with_one_warning(words):
    opening = [record(0, note(0, described=GOAL)), record(1, note(0))]
    bad, good = ([record(0, data, 1.5), record(1, note(1), 1.5)] for data in (BAD[words], note(1)))
    with playing(made_up(opening, bad, bad, good)) as (env, _):
        with pytest.warns(ul.UnityLabWarning, match=words) as caught:
            spoilt = [env.step().decisions for _ in range(2)][-1]
        assert len(caught) == 1 and spoilt.reward.tolist() == [1.5, 1.5] and (spoilt.obs[0] == 7).all()
        assert spoilt.terms["goal"].tolist() == [0, 1] and spoilt.terms["other"].tolist() == [1.5, 0.5]
        assert env.step().decisions.terms["goal"].tolist() == [1, 1]


@pytest.mark.filterwarnings("error::unitylab.UnityLabWarning")
def test_a_note_may_stand_anywhere_and_an_agent_may_lack_one():
    opening = [record(0, None), record(1, note(0, described=GOAL), first=True)]
    with playing(made_up(opening, [record(0, None, 2), record(1, note(2), 2, first=True)])) as (env, _):
        terms = env.step().decisions.terms
        assert (terms["goal"].tolist(), terms["other"].tolist()) == ([0, 2], [2, 0])


def test_a_weight_may_be_set_before_its_term_is_first_paid():
    steps = [record(0, note(described=Description()))], [record(0, note(1, described=GOAL, layout=2), 1)]
    with playing(made_up(*steps)) as (env, _):
        with pytest.warns(ul.UnityLabWarning, match="has not paid a term 'goal' yet"):
            env.set_reward(goal=3)
        assert env.step().decisions.reward.tolist() == [3]


def test_names_stay_text():
    described = Description(
        (MARKUP, "\ud800"),
        (SensorNote("", (MARKUP,)),),
        (MARKUP,),
        (),
        (Thing(MARKUP, "#112233", True, 0, 0),),
    )
    steps = [[record(0, note(0, 0, 1, 1, 0, described=described))], [record(0, note(1, 1, 1, 1, 0), 2)]]
    with playing(made_up(*steps)) as (env, _):
        view = ul.inspect(env)
        view.panel.press("step", "")
        assert MARKUP in Page("".join(view.panel.regions.values())).text and "?" in env.reward_terms
        assert MARKUP[:16] in Page(to_svg(env.picture())).text


def test_the_notes_of_another_design_are_set_aside(samples):
    with pytest.warns(ul.UnityLabWarning, match="set aside"):
        messages = recorded(samples / "wire" / "notes-3.0.0.jsonl")
        with playing(messages) as (env, _):
            (spec,) = env.behaviors.values()
    assert all(sensor.shape != (0,) for sensor in spec.observation_specs)


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3) | st.just("#ffffff"),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["terms", "things", "sensors", "color", "width", "angles"]), inner)
    ),
)


@given(st.lists(st.floats(width=32), max_size=4), JSON, st.binary(max_size=12))
def test_nothing_in_a_note_raises(values, described, rest):
    companion = Companion()
    good = Description(("goal",), things=(Thing("a", "#ffffff", False, 1, 1),))
    sent = [note(*values, described=good), note(*values, described=json.dumps(described).encode(), layout=2)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ul.UnityLabWarning)
        noted = NoteReader(companion).read("Game", [*sent, sent[0] + rest])
    assert all(np.isfinite(paid).all() and len(paid) == 3 for paid in noted.terms.values())
    picture = companion.painter({name: column[0] for name, column in noted.snapshot.items()})
    assert picture is None or to_image(picture, 20).width == 20
