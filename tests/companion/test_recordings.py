"""What `UnityLab.cs` sent from Unity's own package, played back. `harness.py` made the recordings."""

import base64
import gzip
import json
import pickle
import warnings

import numpy as np
import pytest

from tests.companion.claims import check_terms, replayed, without_notes
from tests.companion.harness import HERE, WATCHED
from tests.views.fixtures import Page
from unitylab.views.toolkit.pictures import to_image, to_svg


@pytest.fixture(scope="module", params=["2.0.1", "3.0.0", "4.0.1"])
def runs(request):
    stored = json.loads(gzip.decompress((HERE / "recordings" / f"{request.param}.json.gz").read_bytes()))
    return request.param, *([base64.b64decode(one) for one in stored[name]] for name in ("with", "without"))


@pytest.fixture(scope="module")
def played(runs):
    package, noted, _ = runs
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with replayed(noted, package) as (env, steps):
            return env, steps, [str(one.message) for one in caught], Page(env._repr_html_()).text


def test_notes_are_all_that_the_file_adds(runs):
    _, noted, plain = runs
    assert noted != plain == list(map(without_notes, noted))


def test_terms_agree_with_the_games_own_books_on_every_record(played):
    check_terms(played[1])
    assert set(played[0].reward_terms) == {"time", "coin", "fall", "other", "group"}
    assert not [message for message in played[2] if "set aside" in message]


@pytest.mark.filterwarnings("ignore::unitylab.UnityLabWarning")
def test_without_the_file_the_spec_is_the_same_and_the_terms_are_not(runs, played):
    with replayed(runs[2], runs[0]) as (env, steps):
        assert dict(env.behaviors) == dict(played[0].behaviors) and env.picture() is None
        with pytest.raises(AssertionError):
            check_terms(steps)


def test_labels_rays_and_actions(played):
    spec = played[0].behaviors["Collector"]
    rays, vector = spec.observation_specs
    assert rays.ray_angles == (0, 40, -40) and rays.labels[4:6] == ("40° right: coin", "40° right: wall")
    assert vector.labels == ("position x", "position y", "[2]", "way <b>é x", "way <b>é y", "coin paid")
    assert vector.stack == 2 and "way <b>é x" in played[3]
    assert (spec.action_spec.labels, spec.action_spec.option_labels) == (
        ("right", "forward"),
        (("walk", "run"),),
    )


def test_things_are_drawn_where_the_agent_observes_them(played):
    env, steps, *_ = played
    painter, hidden = pickle.loads(pickle.dumps(env.painter("Collector?team=0"))), 0
    for decisions in (step.decisions for step in steps):
        for row, (x, y, _, way_x, way_y, _) in enumerate(decisions.obs[1][:, -6:]):
            picture = painter({name: column[row] for name, column in decisions.snapshot.items()})
            centres = {one.color: one.points.mean(0) for one in picture.shapes if one.kind == "polygon"}
            assert centres["#3399FF"] == pytest.approx([x, y], abs=1e-4)
            assert centres["#808080"] == pytest.approx([0, 0], abs=1e-4)
            if "#FFCC00" in centres:
                assert centres["#FFCC00"] == pytest.approx([x + way_x, y + way_y], abs=1e-4)
            hidden += "#FFCC00" not in centres
    assert hidden  # the game switches coins off and on


def test_only_a_watched_agent_sends_frames_and_they_are_its_own(played):
    env, steps, *_ = played
    painter, seen = env.painter("Collector?team=0"), []
    for number, decisions in enumerate(step.decisions for step in steps):
        for row in np.flatnonzero([bool(one) for one in decisions.snapshot.get("frame", ())]):
            picture = painter({name: column[row] for name, column in decisions.snapshot.items()})
            image = to_image(picture)
            assert "<image" in to_svg(picture)
            seen.append((number, decisions.agent_id[row], image.getpixel((image.width - 9, 9))))
    assert seen[0][0] >= 60 and {color[1:] for *_, color in seen} == {(102, 51)}
    assert len({(agent, color) for _, agent, color in seen}) <= WATCHED + 1
    assert len(seen) == len({number for number, *_ in seen}) > 5


def test_an_error_is_told_once_with_its_place_and_goes_on_being_counted(played):
    env, _, warned, page = played
    (error,) = env.errors
    source = (HERE / "game" / "Collector.cs").read_text().splitlines()
    line = next(number for number, text in enumerate(source, 1) if "missing.localPosition" in text)
    assert error.place == f"Collector.OnActionReceived (Collector.cs:{line})" and error.count > 50
    assert sum("NullReferenceException" in message and error.place in message for message in warned) == 1
    assert repr(error) in repr(env) and repr(error) in page
