import numpy as np
import pytest

import unitylab as ul
from tests.views.fixtures import MARKUP, Awkward, Page, Turns, history_of
from unitylab.data.summary import Summarised, Summary
from unitylab.views.toolkit.markup import number
from unitylab.views.toolkit.pictures import to_image, to_svg


class Thing(Summarised):
    def summary(self):
        return Summary(MARKUP, {MARKUP: MARKUP}, history_of([1, 2]))


def page(obj):
    return Page(obj._repr_html_())


def test_names_stay_text():
    assert Page(MARKUP).runs_code
    env = ul.open(Awkward)
    episodes, history = ul.rollout(env, episodes=2), history_of([1])
    history.records[0][MARKUP] = 1.0
    for obj in [
        env,
        env.behaviors[MARKUP],
        env.steps,
        env.agents,
        env.picture(),
        episodes,
        episodes[0],
        history,
        Thing(),
    ]:
        assert MARKUP in page(obj).text and not page(obj).runs_code, type(obj)


def test_a_step_says_why_an_agent_is_listed_twice_or_absent():
    env = ul.open(Awkward)
    steps = [env.step() for _ in range(3)][-1]
    assert "Listed twice" in page(steps).text and "Listed twice" in page(steps[MARKUP]).text
    assert "3 agents just ended" in page(steps.terminals).text
    assert "3 agents deciding" in page(steps.decisions).text
    assert "finished then deciding" in page(env.agents).text
    assert "Absent, waiting" in page(Turns().step()).text


def test_long_tables_own_up_to_what_they_leave_out():
    env = ul.open(Awkward, agents=1000)
    assert "976 more agents" in page(env.agents).text
    assert "988 more agents" in page(env.steps.decisions).text


def test_empty_and_closed_things_show_themselves():
    env = ul.open(Awkward)
    assert "0 agents just ended" in page(env.steps.terminals).text
    assert "0 episodes" in page(ul.rollout(env, episodes=1)[:0]).text
    assert "no updates yet" in page(history_of([])).text
    env.close()
    assert "closed" in page(env).text


def test_a_tiny_reward_does_not_read_as_zero():
    assert [number(value, 3) for value in (0.0, -0.0002, 0.1, None)] == ["0.000", "−2e−04", "0.100", "–"]
    assert [number(value, 2) for value in (0.009, 0.004)] == ["0.01", "4e−03"]


def test_pictures_have_y_up_and_blend_colours():
    canvas = ul.Canvas()
    canvas.view(0, 4, 0, 2, "black")
    canvas.circle(1, 1.5, 0.4, "#ff000080")
    canvas.line([(2, 0.5), (3, 0.5), (2.5, 0.5)], "#00ff0080", 0.2)
    pixels = np.asarray(to_image(canvas, 200))
    assert pixels.shape == (100, 200, 3)
    assert pixels[25, 50].tolist() == [128, 0, 0] and pixels[75, 140].tolist() == [0, 128, 0]
    assert len(np.unique(pixels[..., 0])) > 4  # soft edges
    assert Page(to_svg(canvas)).all("circle") == [
        {"cx": "250.0", "cy": "125.0", "r": "100.0", "fill": "#ff000080"}
    ]


def test_a_colour_cannot_carry_markup():
    canvas = ul.Canvas()
    canvas.circle(0, 0, 1, MARKUP)
    with pytest.raises(ul.UnityLabError, match="not a colour"):
        to_svg(canvas)
