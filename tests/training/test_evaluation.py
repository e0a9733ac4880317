"""What `evaluate` says about likeliest and sampled actions, and what that costs."""

import pickle
import signal

import numpy as np
import pytest
import torch

import unitylab as ul
from tests.views.fixtures import Page


class Door(ul.Scene):
    """Option 1 opens the door, and half the agents start with it open. Waiting costs a little."""

    spec = ul.BehaviorSpec([ul.ObservationSpec((1,))], ul.ActionSpec(0, (2,)))
    default_agents, max_steps, seconds_per_step = 10, 30, 0.001
    start_open, wage, prize = 0.5, -0.01, 1.0

    def setup(self):
        self.open = np.zeros(self.agents, bool)
        self.steps_taken = 0

    def reset(self, agents):
        self.open[agents] = self.uniform(agents) < self.start_open

    def observe(self):
        return [self.open[:, None].astype(np.float32)]

    def step(self, actions):
        self.steps_taken += 1
        through = self.open | (actions.discrete[:, 0] == 1)
        return {"time": self.wage, "door": self.prize * through}, through


def variant(**settings):
    return type("Door", (Door,), settings)


def waiter(scene=Door):
    """With equal chances, its likeliest option is the first: to wait."""
    model = ul.PPO(ul.open(scene))
    with torch.no_grad():
        for weights in model.actor.parameters():
            weights.zero_()
    return model


def shown(thing):
    return [repr(thing), Page(thing._repr_html_()).text]


def cost(scene, play):
    model = waiter(scene)
    play(model)
    return model.env.scene.steps_taken


def test_a_loop_brings_the_sampled_figure_and_leaves_the_result_alone():
    model = waiter()
    episodes = model.evaluate(seed=0)
    likeliest, sampled = (
        ul.rollout(model.env, model, episodes=100, seed=0, deterministic=mode) for mode in (True, False)
    )
    assert likeliest.mean_return < 0.5 and sampled.mean_return > 0.95
    assert episodes.returns.tolist() == likeliest.returns.tolist()
    for text in shown(episodes):
        assert "likeliest actions" in text and f"{sampled.mean_return:.4g}, and 100 of 100 finish" in text
        assert f"loop in {sum(episode.interrupted for episode in likeliest)} of 100" in text
    assert episodes.sampled.returns.tolist() == sampled.returns.tolist()


class Sliding(Door):
    spec = ul.BehaviorSpec(Door.spec.observation_specs, ul.ActionSpec(1))

    def step(self, actions):
        return super().step(ul.ActionTuple(discrete=(actions.continuous > 0.5).astype(np.int32)))


class Timed(Door):
    """Ends on a timer of its own, as a game does that calls EndEpisode."""

    def step(self, actions):
        terms, through = super().step(actions)
        return terms, through | (self.episode_step == 19)


@pytest.mark.parametrize(
    "scene",
    [
        variant(start_open=0),
        variant(wage=0),
        variant(wage=0.01),
        variant(start_open=0, wage=0, prize=0),
        Timed,
    ],
    ids=["every episode", "waiting is free", "waiting pays a little", "no reward", "own timer"],
)
def test_other_loops_are_noticed(scene):
    assert len(waiter(scene).evaluate(50).sampled) == 50


@pytest.mark.parametrize(
    "scene",
    [
        variant(start_open=0, wage=0.1, prize=-1),
        variant(wage=0.1, prize=-1),
        variant(wage=0, prize=-1),
        variant(start_open=1),
        variant(start_open=0.99),
        Sliding,
    ],
    ids=["all survive", "some survive", "only falls cost", "all finish", "rare loops", "continuous"],
)
def test_an_ordinary_evaluation_costs_one_rollout(scene):
    plain = cost(scene, lambda model: ul.rollout(model.env, model, episodes=100, deterministic=True))
    assert cost(scene, lambda model: model.evaluate()) == plain


def test_standing_still_for_nothing_costs_only_a_small_trial():
    scene = variant(start_open=0, wage=0, prize=-1)
    assert len(waiter(scene).evaluate().sampled) == 20
    assert cost(scene, lambda model: model.evaluate()) <= 1.2 * 10 * Door.max_steps


def test_the_sampled_episodes_are_not_played_in_real_time():
    paces = []

    class Paced(Door):
        def step(self, actions):
            paces.append(model.env.train_mode)
            return super().step(actions)

    model = waiter(Paced)
    model.env.train_mode = False
    assert model.evaluate(10).sampled
    assert paces[:30] == [False] * 30 and set(paces[30:]) == {True} and not model.env.train_mode


def test_an_interrupt_stops_the_sampled_episodes_too():
    class Impatient(Door):
        def step(self, actions):
            if self.steps_taken == 31:
                signal.raise_signal(signal.SIGINT)
            return super().step(actions)

    model = waiter(Impatient)
    with pytest.raises(KeyboardInterrupt):
        model.evaluate(10, train_mode=False)
    assert model.env.train_mode and model.evaluate(10).sampled


def test_each_episode_keeps_its_mode_and_only_the_whole_keeps_the_sampled_figure():
    model = waiter()
    episodes = model.evaluate(20)
    for part in (episodes[:5], episodes.filter(len), episodes.trim(stop=3), episodes + episodes):
        assert all("likeliest actions" in text and "sampled" not in text for text in shown(part))
    assert ul.Episodes(sorted(episodes, key=len)).mode == "likeliest"
    assert all("likeliest actions" in text for text in shown(episodes[0]))
    assert "likeliest actions" in ul.inspect(episodes).panel.regions["episode"]
    assert (episodes + episodes.sampled).mode == (episodes + ul.rollout(model.env)).mode == "mixed"
    assert episodes.rescore(door=3, time=0).sampled.mean_return == 3
    assert pickle.loads(pickle.dumps(episodes.rescore(lambda t: t.reward))).sampled.mode == "sampled"


def test_a_rollout_names_the_mode_of_a_model_and_of_its_export(tmp_path):
    model = waiter()
    model.export_onnx(path := tmp_path / "door.onnx")
    for policy, deterministic, words in [
        (model, False, "sampled actions"),
        (model, True, "likeliest actions"),
        (ul.OnnxPolicy(path), False, "sampled actions"),
        (ul.OnnxPolicy(path), True, "likeliest actions"),
        (ul.OnnxPolicy(path, deterministic=True), False, "likeliest actions"),
    ]:
        assert all(
            words in text for text in shown(ul.rollout(model.env, policy, deterministic=deterministic))
        )
    assert "actions" not in repr(ul.rollout(model.env, "random", deterministic=True))
    assert model.evaluate(deterministic=False).sampled is None


def test_a_comparison_names_the_mode_and_gives_the_sampled_figure():
    model = waiter()
    episodes = model.evaluate(20)
    for text in shown(ul.compare(ours=episodes, random=ul.rollout(model.env))):
        assert "ours (likeliest actions)" in text and "random (" not in text
        assert f"the mean return is {episodes.sampled.mean_return:.4g}" in text
