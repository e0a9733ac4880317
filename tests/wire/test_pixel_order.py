"""Uncompressed images that are declared as (C, H, W), in either of the orders that Unity writes them in."""

import numpy as np
import pytest

import unitylab as ul
from tests.support import recorded
from tests.wire.helpers import floats, png_of, recording
from unitylab.wire.demo.file import parse_demo
from unitylab.wire.messages import AgentInfoActionPair

pytestmark = pytest.mark.filterwarnings("error::unitylab.UnityLabWarning")
AXES = {"hwc": (1, 2, 0), "chw": (0, 1, 2)}
Y, X = np.mgrid[0:12, 0:18] / np.float32(18)
NOISE = np.random.default_rng(0).integers(256, size=(3, 12, 18)).astype(np.float32) / 255
DISC = np.stack([(X - 0.4) ** 2 + (Y - 0.3) ** 2 < 0.05, Y > 0.4, X + Y]).astype(np.float32)
MISLEADING = {
    "grey horizon": np.stack([Y] * 3),
    "tilted grey horizon": np.stack([Y + X / 500] * 3),
    "grey pillars": np.stack([X] * 3),
    "stacked grey frames": np.stack([Y + X / 500 + frame / 9000 for frame in range(4)]),
    "coloured horizon": np.stack([Y, 1 - Y, Y / 2]),
    "lone cells": np.random.default_rng(1).random((5, 12, 18)) < 0.02,
    "one-hot noise": np.eye(4)[np.random.default_rng(2).integers(4, size=(12, 18))].transpose(2, 0, 1),
}


def raw(image, order):
    data = floats(*image.transpose(AXES[order]).ravel())
    return {
        "name": "raw",
        "shape": image.shape,
        "dimension_properties": (1, 2, 2),
        "float_data": {"data": data},
    }


def png(image):
    data = png_of((255 * image).round().transpose(1, 2, 0))
    return {"shape": image.shape, "compression_type": 1, "compressed_data": data}


@pytest.fixture
def from_unity(tmp_path):
    def write(*observations, name="unity.demo", **options):
        pair = {
            "agent_info": {"observations": observations},
            "action_info": {"continuous_actions": floats(0)},
        }
        (tmp_path / name).write_bytes(recording([AgentInfoActionPair(**pair)] * 3, **options))
        return tmp_path / name

    return write


def shows(demos, image):
    return all((episode.obs[0] == image.astype(np.float32)).all() for episode in demos)


def episode_of(image, actions):
    spec = ul.BehaviorSpec([ul.ObservationSpec(image.shape)], actions)
    return ul.Episode(spec, [[image, image]], actions.empty_action(1), [0])


@pytest.mark.parametrize(
    ("package", "order", "option"),
    [
        ("3.0.0-exp.1", "hwc", {}),
        ("3.0.0", "hwc", {}),
        ("4.0.0", "hwc", {}),
        ("4.0.1", "chw", {}),
        ("4.1.0", "chw", {}),
        ("4.0.0", "chw", {"pixel_order": "chw"}),
    ],
)
def test_a_player_is_read_as_its_package_writes(package, order, option):
    messages = recorded.made_up([{"observations": [raw(NOISE, order)]}], package=package)
    with recorded.playing(messages, **option) as (env, _):
        assert (env.steps.decisions.obs[0] == NOISE).all()


@pytest.mark.parametrize("order", AXES)
def test_a_png_of_the_same_picture_tells(from_unity, order):
    assert shows(ul.load_demo(from_unity(raw(NOISE, order), png(NOISE))), NOISE)


@pytest.mark.parametrize("order", AXES)
def test_a_clear_picture_tells_for_every_sensor(from_unity, order):
    assert shows(ul.load_demo(from_unity(raw(DISC, order))), DISC)
    assert shows(ul.load_demo(from_unity(raw(NOISE, order), raw(DISC, order))), NOISE)


@pytest.mark.parametrize("order", AXES)
def test_where_nothing_tells_the_user_is_asked(from_unity, order):
    file = from_unity(raw(NOISE, order), png(NOISE[::-1]))
    with pytest.warns(ul.UnityLabWarning, match=r"unity.demo does not tell.*'raw'.*pixel_order"):
        assert shows(ul.load_demo(file), NOISE) == (order == "hwc")
    assert shows(ul.load_demo(file, pixel_order=order), NOISE)


@pytest.mark.parametrize("order", AXES)
@pytest.mark.parametrize("name", MISLEADING)
def test_no_picture_is_scrambled_in_silence(from_unity, recwarn, name, order):
    demos = ul.load_demo(from_unity(raw(MISLEADING[name], order)))
    assert shows(demos, MISLEADING[name]) or "pixel_order" in str(recwarn.pop(ul.UnityLabWarning).message)


@pytest.mark.parametrize("order", AXES)
@pytest.mark.parametrize("name", ["ExpertGridWorld", "testdcvis"])
def test_unitys_own_pictures_tell(samples, from_unity, name, order):
    image = next(obs[0] for obs in ul.load_demo(samples / f"demos/{name}.demo")[0].obs if obs.ndim == 4)
    assert shows(ul.load_demo(from_unity(raw(image, order))), image)


@pytest.mark.parametrize("image", [NOISE[:1], np.zeros((3, 4, 5))])
def test_nothing_is_asked_where_both_orders_agree(from_unity, image):
    assert shows(ul.load_demo(from_unity(raw(image, "hwc"))), image)


def test_a_recorder_that_was_never_closed_is_still_unitys(from_unity):
    with pytest.warns(ul.UnityLabWarning, match="never closed"):
        assert shows(ul.load_demo(from_unity(raw(DISC, "hwc"), count=0, trailer=False)), DISC)


@pytest.mark.parametrize("actions", [ul.ActionSpec(1), ul.ActionSpec(0, (2,)), ul.ActionSpec()])
def test_our_own_files_are_written_and_read_as_declared(tmp_path, actions):
    looks_scrambled = DISC.transpose(1, 2, 0).reshape(DISC.shape)
    ul.save_demo(episode_of(looks_scrambled, actions), file := tmp_path / "ours.demo")
    written = parse_demo(file.read_bytes()).records[0].agent_info.observations[0]
    assert written.float_data.data == looks_scrambled.tobytes()
    assert shows(ul.load_demo(file), looks_scrambled)


def test_the_choice_reaches_unitys_files_in_a_folder_and_spares_ours(from_unity, tmp_path):
    from_unity(raw(NOISE, "hwc"))
    ul.save_demo(episode_of(NOISE, ul.ActionSpec(1)), tmp_path / "ours.demo")
    demos = ul.load_demo(tmp_path, pixel_order="hwc")
    assert len(demos) == 2 and shows(demos, NOISE)


def test_an_unknown_order_is_refused(tmp_path):
    for call in (ul.load_demo, ul.open):
        with pytest.raises(ul.UnityLabError, match="Did you mean 'hwc'"):
            call("editor", pixel_order="HWC")
