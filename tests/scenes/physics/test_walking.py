"""What Hallway and PushBlock share: how the cube moves, and how it is drawn."""

import numpy as np
import pytest

import unitylab as ul
from unitylab.scenes.physics import arena, walking
from unitylab.views.toolkit.pictures import to_image


@pytest.mark.parametrize(("name", "top_speed"), [("Hallway", 24.7), ("PushBlock", 31.1)])
def test_top_speed_is_unitys(name, top_speed):
    env = ul.open(name, agents=1)
    env.scene._boxes[..., arena.X] = 1e6  # clear the way
    env.scene.bodies[0, 1:, arena.X] = 1e3
    for _ in range(40):
        env.step([[walking.FORWARD]])
    speed = np.hypot(*env.scene.bodies[0, arena.AGENT, [arena.SPEED_X, arena.SPEED_Z]])
    assert speed == pytest.approx(top_speed, abs=0.1)


def test_options_do_what_their_labels_say():
    env = ul.open("PushBlock", agents=7)
    env.scene.bodies[..., :2], env.scene.heading[:] = [(0, 0), (9, 9)], 0
    env.step(np.arange(7)[:, None])
    moved = np.column_stack([np.sign(env.scene.bodies[:, 0, :2]), np.degrees(env.scene.heading).round()])
    assert dict(zip(walking.OPTIONS, moved.tolist(), strict=True)) == {
        "wait": [0, 0, 0],
        "forward": [0, 1, 0],
        "back": [0, -1, 0],
        "turn right": [0, 0, 20],
        "turn left": [0, 0, -20],
        "step left": [-1, 0, 0],
        "step right": [1, 0, 0],
    }


@pytest.mark.parametrize(("name", "room"), [("Hallway", (9.5, 24.75)), ("PushBlock", (12.5, 12.5))])
def test_nothing_is_driven_through_a_wall(name, room):
    env, rng = ul.open(name, agents=64), np.random.default_rng(0)
    for _ in range(200):
        env.step(rng.choice([walking.FORWARD, walking.TURN_LEFT], (64, 1), p=[0.8, 0.2]))
        assert (np.abs(env.scene.bodies[..., :2]) < np.add(room, 0.2)).all()


@pytest.mark.parametrize("name", ["Hallway", "PushBlock"])
def test_an_agents_episodes_do_not_depend_on_the_others(name):
    alone, crowd = (ul.rollout(ul.open(name, agents=n), "expert", episodes=n)[0] for n in (1, 8))
    for first, second in zip(alone.obs, crowd.obs, strict=True):
        np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(("name", "rightwards"), [("Hallway", 0), ("PushBlock", np.pi / 2)])
def test_the_picture_shows_which_way_the_agent_faces(name, rightwards):
    env = ul.open(name, agents=1)
    for heading, sign in [(rightwards, 1), (rightwards + np.pi, -1)]:
        env.scene.heading[:] = heading
        env.step()
        image = np.asarray(to_image(env.picture()), int)
        body, arrow = (
            np.nonzero(np.abs(image - color).max(axis=2) < 12)[1].mean()
            for color in [(62, 180, 255), (255, 190, 60)]
        )
        assert sign * (arrow - body) > 10
