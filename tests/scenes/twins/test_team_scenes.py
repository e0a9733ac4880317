import numpy as np
import pytest

import unitylab as ul
from unitylab.scenes.physics.discs import HEADING, SPEED_X
from unitylab.scenes.twins.soccer import TAGS
from unitylab.views.toolkit.pictures import to_svg

BLUE, PURPLE = "SoccerTwos?team=0", "SoccerTwos?team=1"
APART = [(-10, 6), (-10, -6), (10, 6), (10, -6), (0, -6)]  # four players, and the ball


def pitch(places):
    """Everybody is at rest, and faces +x."""
    env = ul.open("SoccerTwos", agents=4)
    bodies = env.scene.bodies[0]
    bodies[:], bodies[:, :2], bodies[:4, HEADING] = 0, APART, np.pi / 2
    for body, place in places.items():
        bodies[body, :2] = place
    return env, bodies


@pytest.mark.parametrize(
    ("watcher", "seen", "tag"),
    [
        (0, 1, "teammate"),
        (0, 2, "opponent"),
        (2, 3, "teammate"),
        (2, 1, "opponent"),
        (0, 4, "ball"),
        (0, None, "other goal"),
        (2, None, "own goal"),
    ],
)
def test_each_side_sees_tags_from_its_own_point_of_view(watcher, seen, tag):
    env, _ = pitch({watcher: (5, 0), **({} if seen is None else {seen: (9, 0)})})
    frames = env.step()[BLUE if watcher < 2 else PURPLE].decisions.obs[0][0].reshape(3, -1)
    assert frames[-1, : len(TAGS)].tolist() == [name == tag for name in TAGS]


def test_only_running_forward_into_the_ball_kicks_it():
    speeds = []
    for run, heading in ((1, np.pi / 2), (2, -np.pi / 2)):  # the same approach, forwards and backwards
        env, bodies = pitch({0: (-1.5, 0), 4: (0, 0)})
        bodies[0, HEADING] = heading
        env.step({BLUE: [[run, 0, 0], [0, 0, 0]]})
        speeds.append(bodies[4, SPEED_X])
    assert speeds[0] > speeds[1] + 5 > 5


def test_a_goal_pays_one_group_and_costs_the_other():
    env, bodies = pitch({4: (15, 0)})
    bodies[4, SPEED_X] = 20
    steps = env.step()
    assert steps[BLUE].terminals.group_reward == pytest.approx([1, 1], abs=0.001)
    assert steps[PURPLE].terminals.group_reward.tolist() == [-1, -1]


def test_who_slays_the_dragon_leaves_unpaid_and_the_others_escape():
    played = ul.rollout(ul.open("DungeonEscape", agents=30), "expert", episodes=30, seed=0)
    trios = [sorted((one for one in played if one.agent_id // 3 == world), key=len) for world in range(10)]
    escaped = [trio for trio in trios if trio[-1].total_reward]
    assert len(escaped) >= 9
    for trio in escaped:
        assert [one.total_reward for one in trio] == [0, 1, 1] and len(trio[0]) < len(trio[1])


@pytest.mark.parametrize("scene", ["SoccerTwos", "DungeonEscape"])
def test_a_seed_repeats_and_a_recorded_step_can_be_drawn(scene):
    others = "random" if scene == "SoccerTwos" else None
    first, again, other = (
        ul.rollout(ul.open(scene), others=others, episodes=1, max_steps=20, seed=seed)[0]
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first.obs[1], again.obs[1]) and not np.array_equal(first.obs[1], other.obs[1])
    assert to_svg(first.picture(step=0)) != to_svg(first.picture(step=19))


@pytest.mark.slow
@pytest.mark.parametrize("side", [BLUE, PURPLE])
@pytest.mark.parametrize("rival", ["random", "idle"])
def test_unitys_soccer_policy_wins_here(samples, side, rival):
    env, policy = ul.open("SoccerTwos", agents=200), ul.OnnxPolicy(samples / "models/SoccerTwos.onnx")
    score = ul.rollout(env, policy, behavior=side, others=rival, episodes=100, seed=0).mean_return
    print(f"{side} against {rival}: {score:.3f}")
    assert score >= 0.9


@pytest.mark.slow
def test_unitys_dungeon_policy_escapes_here_and_random_play_does_not(samples):
    def escapes(policy):
        played = ul.rollout(ul.open("DungeonEscape", agents=900), policy, episodes=900, seed=0)
        return len({one.agent_id // 3 for one in played if one.total_reward}) / 300

    shares = escapes(ul.OnnxPolicy(samples / "models/DungeonEscape.onnx")), escapes("random")
    print(shares)
    assert shares[0] >= 0.95 and shares[1] < 0.2
