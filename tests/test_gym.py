import copy
import pickle
import time

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import unitylab as ul
from unitylab.views.play.stage import Stage
from unitylab.views.toolkit.pictures import to_image


class Probe(gymnasium.Env):
    """Keeps what passes through it. It draws a red bar as long as the sum of its actions."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 50}
    made = []

    def __init__(self, sees=None, does=None, info=None, ends_at=3, seeded=True, render_mode=None):
        self.observation_space = spaces.Box(0, 1, (2,)) if sees is None else sees
        self.action_space = spaces.Discrete(3) if does is None else does
        self.info, self.ends_at, self.seeded = info or {}, ends_at, seeded
        self.actions, self.shown, self.frames, self.closed = [], [], 0, False
        self.made.append(self)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed if self.seeded else len(self.made) + len(self.shown))
        self.episode = []
        return self.show(), self.info

    def step(self, action):
        assert action in self.action_space
        self.actions.append(action)
        self.episode.append(action)
        return self.show(), len(self.episode), len(self.episode) == self.ends_at, False, self.info

    def show(self):
        self.shown.append(self.observation_space.sample())
        return self.shown[-1]

    def render(self):
        self.frames += 1
        frame = np.full((40, 100, 3), 255, np.uint8)
        frame[10:20, : 10 * sum(self.episode)] = (255, 0, 0)
        return frame

    def close(self):
        self.closed = True


gymnasium.register("Test/Probe.x-v0", Probe, disable_env_checker=True)


def probe(agents=1, **options):
    Probe.made.clear()
    return ul.open("gymnasium:Test/Probe.x-v0", agents=agents, **options), Probe.made[0]


@pytest.mark.parametrize(
    ("space", "ours", "theirs"),
    [
        (spaces.Discrete(3, start=-1), [0], -1),
        (spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[1, 1], [0, -2]]), [1, 2, 3, 0], [[2, 3], [3, -2]]),
        (spaces.MultiBinary(2), [0, 1], [0, 1]),
        (spaces.Box(np.float32([0, -2, 5]), np.float32([10, 2, 5])), [-0.5, 1, 0.3], [2.5, 2, 5]),
        (spaces.Box(0, 4, (2, 2)), [-1, 0, 0.5, 1], [[0, 2], [3, 4]]),
        (spaces.Box(0, 4, ()), [0.5], 3),
        (spaces.Box(0, 2, (6,), np.int64), [-1, -0.34, -0.33, 0.33, 0.34, 1], [0, 0, 1, 1, 2, 2]),
    ],
)
def test_actions_arrive_in_the_tasks_own_terms(space, ours, theirs):
    env, task = probe(does=space)
    env.step([ours])
    assert np.array_equal(task.actions[0], theirs)


def test_unbounded_actions_get_a_range_of_two_and_one_warning():
    space = spaces.Box(np.float32([-np.inf, 3, -np.inf, 0]), np.float32([np.inf, np.inf, 0, 8]))
    with pytest.warns(UserWarning, match="unbounded") as warned:
        env, task = probe(2, does=space)
    env.step([[0.5, 1, -1, 0]] * 2)
    assert (task.actions[0].tolist(), len(warned)) == ([0.5, 5, -2, 4], 1)


def test_each_part_of_an_observation_is_a_sensor():
    pictures = {
        "colour": spaces.Box(0, 255, (6, 8, 3), np.uint8),
        "grey": spaces.Box(0, 255, (6, 8), np.uint8),
        "stack": spaces.Box(0, 255, (4, 6, 8), np.uint8),
    }
    rest = [spaces.Discrete(3, start=5), spaces.Box(0, 9, (2, 3), np.uint8), spaces.MultiDiscrete([2, 3])]
    env, task = probe(sees=spaces.Dict({**pictures, "the rest": spaces.Tuple(rest)}))
    (spec,) = env.behaviors.values()
    assert [sensor.name for sensor in spec.observation_specs][2:4] == ["stack", "the rest.0"]
    shown, (number, table, pair) = task.shown[0], task.shown[0]["the rest"]
    expected = [shown["colour"].transpose(2, 0, 1) / 255, shown["grey"][None] / 255, shown["stack"] / 255]
    expected += [np.eye(3)[number - 5], table.ravel(), np.r_[np.eye(2)[pair[0]], np.eye(3)[pair[1]]]]
    for found, wanted in zip(env.steps.decisions.obs, expected, strict=True):
        np.testing.assert_allclose(found, wanted[None], rtol=1e-6)
    assert env.picture().shapes == []  # a blank frame, and no notice


@pytest.mark.parametrize("mask", [([0, 1], [1, 1, 0]), np.int8([0, 1, 1, 1, 0])])
def test_masks_are_read_from_info(mask):
    env, task = probe(does=spaces.MultiDiscrete([2, 3]), info={"action_mask": mask})
    assert [branch.tolist() for branch in env.step().decisions.action_mask] == [[[1, 0]], [[0, 0, 1]]]
    assert task.actions[0].tolist() == [1, 0]


@pytest.mark.parametrize(("limit", "length", "interrupted"), [(2, 2, True), (3, 3, False), (9, 3, False)])
def test_endings_keep_their_kind_and_their_last_observation(limit, length, interrupted):
    env, task = probe(max_episode_steps=limit)
    (episode,) = ul.rollout(env, episodes=1)
    assert (episode.rewards.tolist(), episode.interrupted) == ([1, 2, 3][:length], interrupted)
    assert np.array_equal(episode.obs[0], task.shown[1:-1])


def test_agents_differ_and_follow_the_seed_whatever_their_number():
    few, many, other = (
        ul.open("gymnasium:CartPole-v1", agents=agents, seed=seed).steps.decisions.obs[0]
        for agents, seed in [(2, 0), (None, 0), (2, 1)]
    )
    assert np.array_equal(few, many[:2])
    assert len(np.unique(np.r_[many, other], axis=0)) == 10


def test_real_time_follows_the_frame_rate():
    env, _ = probe()
    start = time.monotonic()
    env.reset(train_mode=False)
    for _ in range(5):
        env.step()
    assert env.seconds_per_step == 1 / 50
    assert time.monotonic() - start >= 0.099


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("CartPol-v1", {}, "Did you mean: `CartPole`"),
        ("CartPole-v9", {}, "cannot make"),
        ("", {}, "cannot make"),
        ("no_such_package:Task-v0", {}, "package that is missing"),
        ("CartPole-v1", {"players": 2}, "does not take the options players"),
        ("CartPole-v1", {"agents": 10**6}, "at most 4,096"),
        ("Test/Probe.x-v0", {"sees": spaces.Dict(mission=spaces.Text(5))}, "Text.*'mission'"),
        ("Test/Probe.x-v0", {"does": spaces.Text(5)}, "acts in Text"),
        ("Test/Probe.x-v0", {"info": {"action_mask": [1]}}, "each of the 3 options"),
    ],
)
def test_what_cannot_be_opened_is_explained(source, options, message):
    Probe.made.clear()
    with pytest.raises(ul.UnityLabError, match=message):
        ul.open(f"gymnasium:{source}", **options)
    assert all(task.closed for task in Probe.made)


def bar_length(canvas):
    return round((np.asarray(to_image(canvas, 100))[15, :, 1] < 128).sum() / 10)


def test_any_moment_is_drawn_on_request_and_no_other():
    env, _ = probe(2)
    episodes = ul.rollout(env, episodes=4, seed=0)
    assert not any(task.frames for task in Probe.made)
    env.close()
    assert all(task.closed for task in Probe.made)
    for episode in [*episodes, copy.deepcopy(episodes[0]), pickle.loads(pickle.dumps(episodes[1]))]:
        for step in (3, 0, 1, 2):
            assert bar_length(episode.picture(step)) == episode.actions.discrete[:step].sum()


def test_the_live_view_follows_an_agent():
    env, _ = probe()
    stage = Stage(env, *env.behaviors)
    for total in (2, 4):
        env.step([2])
        stage.follow(0)
        assert bar_length(stage.picture()) == total


def text_of(canvas):
    return " ".join(shape.text for shape in canvas.shapes)


def test_a_task_that_cannot_be_played_again_gets_no_false_picture():
    assert "does not repeat itself" in text_of(probe(seeded=False)[0].picture())


def test_a_missing_renderer_costs_only_the_picture(monkeypatch):
    def render(self):
        raise gymnasium.error.DependencyNotInstalled("pygame is not installed")

    monkeypatch.setattr(Probe, "render", render)
    env, _ = probe()
    assert "pygame is not installed" in text_of(env.picture())
    assert ul.inspect(env)._repr_mimebundle_()


def test_a_noisy_frame_takes_a_bounded_number_of_shapes(monkeypatch):
    noise = np.random.default_rng(0).integers(256, size=(500, 500, 3), dtype=np.uint8)
    monkeypatch.setattr(Probe, "render", lambda self: noise)
    assert 500 < len(probe()[0].picture().shapes) <= 1500


@pytest.mark.slow
@pytest.mark.parametrize(("task", "algorithm"), [("CartPole-v1", "PPO"), ("Pendulum-v1", "SAC")])
def test_the_whole_kit_works_on_a_task(task, algorithm, tmp_path):
    env = ul.open(f"gymnasium:{task}", max_episode_steps=30)
    plain = ul.rollout(env, episodes=3, seed=0)
    env.set_reward(other=2)
    assert np.allclose(ul.rollout(env, episodes=3, seed=0).returns, 2 * np.array(plain.returns))
    env.set_reward()
    ul.save_demo(plain, tmp_path / "task.demo")
    assert np.allclose(ul.load_demo(tmp_path / "task.demo").returns, plain.returns)
    assert task in repr(ul.audit(env, steps=1000))
    model = getattr(ul, algorithm)(env)
    model.train(2500)
    model.fork().save(tmp_path / "model.ul")
    model.export_onnx(tmp_path / "model.onnx")
    policies = ul.load(tmp_path / "model.ul", env), ul.OnnxPolicy(tmp_path / "model.onnx", deterministic=True)
    returns = [ul.rollout(env, policy, episodes=3, seed=0, deterministic=True).returns for policy in policies]
    assert np.allclose(*returns, rtol=1e-3)
