import numpy as np
import pytest

import unitylab as ul
from unitylab.scenes.twins.gridworld import CROSS, EMPTY, LARGEST, PLUS, GridWorld
from unitylab.views.toolkit.pictures import to_image
from unitylab.wire.demo.file import parse_demo
from unitylab.wire.observations import read_sensor
from unitylab.wire.records import decode_records

STAY, UP, DOWN, LEFT, RIGHT = range(5)
# Floor, wall, plus, cross and agent, as Unity's camera shows them.
COLORS = np.array([(70, 73, 78), (137, 139, 143), (140, 238, 151), (238, 92, 75), (62, 195, 255)])


def arranged(agent, plus, cross, target=PLUS):
    env = ul.open("GridWorld", agents=1)
    scene = env.scene
    scene.board[:] = EMPTY
    scene.position[0], scene.target[0], scene.board[0][plus], scene.board[0][cross] = (
        agent,
        target,
        PLUS,
        CROSS,
    )
    return env


def classes(image):
    """For each pixel of a (3, H, W) image from 0 to 1, the nearest of COLORS."""
    return np.abs(255 * image.transpose(1, 2, 0)[:, :, None] - COLORS).sum(3).argmin(2)


def cell_of(pixels):
    rows, columns = np.nonzero(pixels)
    return round(2 + (columns.mean() - 41.5) / 12.8), round(2 - (rows.mean() - 31.5) / 12.8)


@pytest.mark.parametrize(("action", "cell"), [(STAY, (2, 2)), (UP, (2, 3)), (DOWN, (2, 1)), (LEFT, (1, 2))])
def test_a_move_costs_a_step_and_shows_in_the_camera(action, cell):
    decisions = arranged((2, 2), (0, 0), (4, 4)).step([action]).decisions
    assert cell_of(classes(decisions.obs[0][0]) == 4) == cell
    assert decisions.reward == pytest.approx([-0.01])


@pytest.mark.parametrize(("target", "sensor", "paid"), [(PLUS, [1, 0], (1, 0)), (CROSS, [0, 1], (0, -1))])
def test_a_marker_ends_the_episode_and_replaces_the_steps_cost(target, sensor, paid):
    terminals = arranged((2, 2), (3, 2), (0, 0), target).step([RIGHT]).terminals
    assert [terminals.terms[name][0] for name in ("step", "goal", "wrong_goal")] == [0, *paid]
    assert terminals.obs[1].tolist() == [sensor] and not terminals.interrupted[0]


@pytest.mark.parametrize(("corner", "forbidden"), [((0, 0), [DOWN, LEFT]), ((4, 4), [UP, RIGHT])])
def test_moves_off_the_grid_are_masked(corner, forbidden):
    decisions = arranged(corner, (1, 2), (2, 2)).step([STAY]).decisions
    assert np.flatnonzero(decisions.action_mask[0][0]).tolist() == forbidden


def test_standing_still_is_interrupted_after_100_steps():
    (episode,) = ul.rollout(ul.open("GridWorld"), "idle", episodes=1)
    assert (len(episode), episode.interrupted) == (100, True)


def test_each_agent_follows_its_own_parameters():
    env = ul.open("GridWorld", agents=200)
    images, goals = env.reset(
        {"gridSize": ul.Uniform(3, LARGEST), "numPlusGoals": 4, "numExGoals": 3}
    ).decisions.obs
    scene = env.scene
    assert len(set(scene.size)) == 9 and 0.4 < goals[:, 0].mean() < 0.6
    for board, size, position, image in zip(scene.board, scene.size, scene.position, images, strict=True):
        assert np.bincount(board[:size, :size].ravel()).tolist() == [size**2 - 7, 4, 3]
        assert board[tuple(position)] == EMPTY and position.max() < size
        assert set(classes(image).ravel()) == set(range(5))
    with pytest.raises(ul.UnityLabError, match="gridSize must lie between 3 and 12"):
        env.reset({"gridSize": 13})


def test_the_expert_takes_a_shortest_way_round_the_wrong_marker():
    env = arranged((0, 0), (2, 0), (1, 0))
    outcomes = [env.step(env.scene.expert()).terminals.reward.tolist() for _ in range(4)]
    assert outcomes == [[], [], [], [1]]
    score = ul.rollout(ul.open("GridWorld", agents=100), "expert", episodes=500).mean_return
    assert score == pytest.approx(0.976, abs=0.003)


@pytest.mark.parametrize(("target", "color"), [(PLUS, 2), (CROSS, 3)])
def test_the_picture_shows_the_target_beside_the_grid(target, color):
    env = arranged((2, 2), (0, 0), (4, 4), target)
    env.step([STAY])
    beside = np.asarray(to_image(env.picture(), 240))[:, 180:, None, :3]
    assert np.flatnonzero((beside == COLORS).all(3).any((0, 1))[2:4]).tolist() == [color - 2]


def test_it_redraws_every_frame_of_unitys_recording(samples):
    # Read record by record, since load_demo leaves out the last one, which no action follows.
    infos = [
        one.agent_info for one in parse_demo((samples / "demos/ExpertGridWorld.demo").read_bytes()).records
    ]
    camera = read_sensor(infos[0].observations[0], channels_last=True)
    (frames,) = decode_records(infos, [camera], GridWorld.spec.action_spec).frames.floats()
    errors = []
    for frame in frames:
        seen = classes(frame)
        (redrawn,), _ = arranged(*(cell_of(seen == thing) for thing in (4, 2, 3))).scene.observe()
        np.testing.assert_array_equal(classes(redrawn / 255), seen)
        errors.append(np.abs(redrawn - 255 * frame).mean())
    print(f"{len(frames)} frames, mean error {np.mean(errors):.1f} of 255")
    assert len(frames) == 53 and np.mean(errors) < 1.5


class AlwaysThePlus(GridWorld):
    """The variant that GridWorldColab.onnx was trained in."""

    spec = ul.BehaviorSpec(GridWorld.spec.observation_specs[:1], GridWorld.spec.action_spec)

    def reset(self, agents):
        super().reset(agents)
        self.target[agents] = PLUS

    def observe(self):
        return super().observe()[:1]

    def masks(self):
        return None


@pytest.mark.slow
def test_a_policy_trained_in_unity_does_well_here(samples):
    policy = ul.OnnxPolicy(samples / "models/GridWorldColab.onnx")
    score = ul.rollout(ul.open(AlwaysThePlus, agents=50), policy, episodes=500).mean_return
    print(f"GridWorldColab.onnx: {score:.3f}")
    assert score >= 0.88
