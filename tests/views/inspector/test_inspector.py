import base64
import warnings

import pytest

import unitylab as ul
from tests.views.fixtures import MARKUP, Awkward, Page, Turns


def panel_of(env, policy=None):
    return ul.inspect(env, policy).panel


def shown(panel, region):
    return Page(panel.regions.get(region, ""))


def click(panel, region, action, index=0):
    """Press a button as the browser does, with the value that Python wrote on it."""
    button = [b for b in shown(panel, region).all("button") if b["data-action"] == action][index]
    panel._handle_custom_msg({"action": action, "value": button.get("data-value", "")}, [])


def test_step_and_reset_move_the_environment():
    env = ul.open(Awkward)
    panel = panel_of(env)
    click(panel, "controls", "step")
    click(panel, "controls", "step")
    assert env.agents[0].step == 2
    assert "count 2.000" in shown(panel, "observations").text
    assert "counting 2.000 total 2.250" in shown(panel, "move").text
    click(panel, "controls", "step")
    assert "ended the episode" in shown(panel, "move").text
    assert "Listed twice" in shown(panel, "explanation").text
    click(panel, "controls", "reset")
    assert env.agents[0].episode == 0 and "Press Step" in shown(panel, "move").text


def test_names_stay_text_and_cameras_are_images():
    panel = panel_of(ul.open(Awkward))
    click(panel, "controls", "step")
    assert not Page("".join(panel.regions.values())).runs_code
    observations = shown(panel, "observations")
    assert MARKUP in observations.text and "Masked in branch 0: 1: never" in observations.text
    assert [image["src"][:14] for image in observations.all("img")] == ["data:image/png"]


def test_the_switch_does_what_it_shows_even_after_a_cell_changed_the_mode():
    env = ul.open(Awkward)
    panel = panel_of(env)
    env.train_mode = False
    click(panel, "controls", "train_mode")
    assert env.train_mode is False
    click(panel, "controls", "train_mode")
    assert env.train_mode is True


def test_a_press_shows_what_other_cells_did():
    env = ul.open(Awkward)
    panel = panel_of(env)
    click(panel, "controls", "step")
    env.step()
    click(panel, "agents", "choose", 1)
    assert "counting 2.000" in shown(panel, "move").text
    env.reset()
    click(panel, "agents", "choose", 1)
    assert "Press Step" in shown(panel, "move").text


def test_agents_are_paged_and_the_choice_outlasts_its_page():
    panel = panel_of(ul.open(Awkward, agents=1000))
    click(panel, "agents", "turn", 1)
    assert "13–24 of 1,000" in shown(panel, "agents").text
    click(panel, "agents", "choose", 2)
    click(panel, "agents", "turn", 0)
    assert (
        "agent 14 sees" in shown(panel, "observations").text
        and "114.000" in shown(panel, "observations").text
    )


def test_several_behaviours_and_a_waiting_agent():
    panel = panel_of(Turns(), {"Left": lambda decisions: [[0.5]]})
    for _ in range(3):
        click(panel, "controls", "step")
    assert "Its last move" in shown(panel, "move").text and "0.500" in shown(panel, "move").text
    assert "agent 0 last saw" in shown(panel, "observations").text
    click(panel, "agents", "choose", 1)
    assert "continuous 0 0.000" in shown(panel, "move").text


@pytest.mark.filterwarnings("always")
def test_errors_and_warnings_appear_in_the_widget():
    def broken(decisions):
        warnings.warn("careful", stacklevel=1)
        raise ValueError(MARKUP)

    env = ul.open(Awkward)
    panel = panel_of(env, broken)
    click(panel, "controls", "step")
    problems = shown(panel, "problems")
    assert f"ValueError: {MARKUP}" in problems.text and "careful" in problems.text and not problems.runs_code
    click(panel, "controls", "reset")
    assert shown(panel, "problems").text == ""
    env.close()
    click(panel, "controls", "step")
    assert shown(panel, "problems").text.count("is closed") == 1 and shown(panel, "agents").text == ""


def test_bad_arguments_fail_in_the_cell():
    with pytest.raises(ul.UnityLabError, match="Did you mean 'random'"):
        ul.inspect(ul.open(Awkward), "randon")
    with pytest.raises(ul.UnityLabError, match="dict of policies"):
        ul.inspect(Turns(), lambda decisions: None)
    with pytest.raises(ul.UnityLabError, match="Inspect an environment"):
        ul.inspect("3DBall")


def test_it_shows_itself_without_a_kernel():
    data, _ = ul.inspect(ul.open(Awkward))._repr_mimebundle_()
    assert base64.b64decode(data["image/png"]).startswith(b"\x89PNG")
    assert "3 deciding" in data["text/plain"] and "application/vnd.jupyter.widget-view+json" in data
