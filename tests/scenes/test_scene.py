"""`ul.Scene` as an extension point, through public names only."""

import numpy as np
import pytest

import unitylab as ul


class Slide(ul.Scene):
    """Slide to 1 from a random start. Sliding back below 0 is masked."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((2,), labels=["x", "speed"])], ul.ActionSpec(0, (3,)))
    default_agents = 4
    max_steps = 20
    parameters = {"speed": 0.25}
    limits = {"speed": (0, 1)}

    def setup(self):
        self.x = np.zeros(self.agents)

    def reset(self, agents):
        self.x[agents] = self.uniform(agents, 0, 0.2)

    def observe(self):
        return [np.column_stack([self.x, self.params["speed"]])]

    def masks(self):
        return [np.outer(self.x < self.params["speed"], [False, True, False])]

    def step(self, actions):
        self.x += self.params["speed"] * np.array([0, -1, 1])[actions.discrete[:, 0]]
        return {"time": -0.1, "goal": self.x >= 1}, self.x >= 1

    def expert(self):
        return np.full(self.agents, 2)

    def draw(self, canvas, agent):
        canvas.circle(agent.x, 0, agent.speed, "gold")


def variant(**members):
    return type("Faulty", (Slide,), members)


def seen(steps):
    return steps.decisions.obs[0]


def test_a_small_scene_gets_episodes_terms_and_pictures():
    env = ul.open(Slide)
    assert list(env.behaviors) == ["Slide?team=0"] and len(env.agents) == 4
    for episode in ul.rollout(env, "expert", episodes=10):
        assert episode.terminated
        assert episode.terms["goal"].tolist() == [0, 0, 0, 1]
        assert episode.rewards == pytest.approx([-0.1, -0.1, -0.1, 0.9])
        drawn = [episode.picture(step).shapes[0].points[0, 0] for step in range(5)]
        assert drawn == pytest.approx(episode.obs[0][:, 0])


def test_an_ending_reports_the_last_observation_and_restarts_that_agent_alone():
    env = ul.open(Slide)
    start = seen(env.steps)
    for _ in range(4):
        steps = env.step([2, 0, 0, 0])
    assert list(steps.terminals) == [0]
    assert steps.terminals.obs[0][0, 0] == pytest.approx(start[0, 0] + 1)
    assert steps.decisions.first.tolist() == [True, False, False, False]
    assert steps.decisions.reward == pytest.approx([0, -0.1, -0.1, -0.1])
    assert start[0, 0] != seen(steps)[0, 0] < 0.2
    np.testing.assert_array_equal(seen(steps)[1:], start[1:])


def test_the_step_limit_interrupts_unless_the_episode_ends_there_anyway():
    idle = ul.rollout(ul.open(Slide), "idle", episodes=8)
    assert {(len(episode), episode.outcome) for episode in idle} == {(20, "interrupted")}
    just_in_time = ul.rollout(ul.open(variant(max_steps=4)), "expert", episodes=8)
    assert {(len(episode), episode.outcome) for episode in just_in_time} == {(4, "finished")}


def test_masks_bind_the_random_policy_and_the_user():
    env = ul.open(Slide)
    with pytest.raises(ul.UnityLabError, match="masked"):
        env.step([1, 0, 0, 0])
    assert min(episode.obs[0][:, 0].min() for episode in ul.rollout(env, episodes=20)) >= 0


def test_seeds_repeat_and_an_agents_luck_does_not_depend_on_the_crowd():
    start = seen(ul.open(Slide, seed=5).steps)
    other = ul.open(Slide, seed=6)
    assert len({*start[:, 0], *seen(other.steps)[:, 0]}) == 8
    np.testing.assert_array_equal(seen(other.reset(seed=5)), start)
    assert not np.array_equal(seen(other.reset()), start)
    np.testing.assert_array_equal(seen(ul.open(Slide, seed=5, agents=50).steps)[:4], start)


def test_a_parameter_stays_set_in_its_own_environment_only():
    env = ul.open(Slide)
    env.reset({"speed": 0.5})
    assert (seen(env.reset(seed=1))[:, 1] == 0.5).all()
    assert env.parameters == {"speed": 0.5}
    assert ul.open(Slide).parameters == {"speed": 0.25}


@pytest.mark.parametrize(
    ("sampler", "quartiles"),
    [
        (ul.Uniform(0.2, 1), [0.4, 0.6, 0.8]),
        (ul.Gaussian(0.5, 0.3), [0.3, 0.5, 0.7]),
        (ul.MultiRange([(0.7, 1), (0, 0.2)]), [0.125, 0.75, 0.875]),
    ],
)
def test_samplers_follow_their_distribution_within_the_limits(sampler, quartiles):
    speeds = seen(ul.open(Slide, agents=4000).reset({"speed": sampler}))[:, 1]
    assert np.quantile(speeds, [0.25, 0.5, 0.75]) == pytest.approx(quartiles, abs=0.02)
    assert 0 <= speeds.min() < speeds.max() <= 1


def test_a_sampler_draws_once_for_each_episode():
    env = ul.open(Slide)
    env.reset({"speed": ul.Uniform(0.1, 0.5)})
    speeds = [set(episode.obs[0][:, 1]) for episode in ul.rollout(env, "expert", episodes=12)]
    assert all(len(values) == 1 for values in speeds) and len(set.union(*speeds)) == 12


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"speed": 0.5, "sped": 1}, "Did you mean 'speed'"),
        ({"speed": 2}, "between 0 and 1"),
        ({"speed": float("nan")}, "finite"),
        ({"speed": ul.Uniform(-0.01, 1)}, "between 0 and 1"),
        ({"speed": ul.MultiRange([(0, 0.4), (5, 5.01), (0.6, 1)])}, "between 0 and 1"),
        ({"speed": ul.Gaussian(0.9, 0.5)}, "between 0 and 1"),
    ],
)
def test_a_bad_parameter_changes_nothing(config, message):
    env = ul.open(Slide)
    start = seen(env.steps)
    with pytest.raises(ul.UnityLabError, match=message):
        env.reset(config)
    assert env.parameters == {"speed": 0.25}
    np.testing.assert_array_equal(seen(env.step()), start)


@pytest.mark.parametrize(
    ("method", "result", "message"),
    [
        ("observe", None, "one array per sensor.*not None"),
        ("observe", {"x": np.zeros((4, 2))}, "one array per sensor"),
        ("observe", [np.zeros(2)], "4 rows"),
        ("observe", [np.zeros((4, 3))], r"\(4, 3\) where \(4, 2\)"),
        ("observe", [np.zeros((4, 2))] * 2, "2 sensors"),
        ("observe", [np.full((4, 2), np.nan)], "NaN"),
        ("step", None, "dict of reward terms"),
        ("step", (np.zeros(4), False), "dict of reward terms"),
        ("step", ({"goal": np.zeros((4, 1))}, False), r"'goal' with shape \(4, 1\)"),
        ("step", ({"goal": "high"}, False), "'goal' as 'high'"),
        ("step", ({"goal": np.inf}, False), "'goal'.*infinity"),
        ("step", ({}, [0, 2]), "who ended with shape"),
        ("step", ({}, None), "who ended as None"),
        ("masks", [np.ones((4, 3), bool)], "forbids all"),
        ("masks", [np.zeros((4, 2), bool)], "mask of branch 0"),
    ],
)
def test_bad_output_is_named(method, result, message):
    with pytest.raises(ul.UnityLabError, match=message):
        ul.open(variant(**{method: lambda *arguments: result})).step()


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("3dball", {}, "Did you mean '3DBall'"),
        (type("Empty", (ul.Scene,), {}), {}, "observe, reset, step"),
        (variant(spec=None), {}, "spec = ul.BehaviorSpec"),
        (variant(__init__=lambda self: None), {}, "setup"),
        (Slide(1, 0), {}, "not an instance"),
        (Slide, {"agents": 0}, "at least 1"),
        (Slide, {"agents": 10**9}, "at most"),
    ],
)
def test_what_cannot_be_opened_says_why(source, options, message):
    with pytest.raises(ul.UnityLabError, match=message):
        ul.open(source, **options)


def test_drawing_and_the_expert_are_optional():
    env = ul.open(variant(draw=ul.Scene.draw, expert=ul.Scene.expert))
    assert env.picture() is None
    with pytest.raises(ul.UnityLabError, match="no scripted expert"):
        ul.rollout(env, "expert")
