"""The defaults really learn. `benchmarks/learning.py` does the same over several seeds."""

import pytest

import unitylab as ul

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("scene", "agents", "steps", "target"),
    [("3DBall", 12, 48_000, 95), ("3DBall", 128, 48_000, 95), ("Basic", 1, 10_000, 0.93)],
)
def test_ppo(scene, agents, steps, target):
    model = ul.PPO(ul.open(scene, agents=agents))
    model.train(steps)
    model.env = ul.open(scene, agents=100, seed=1)
    assert model.evaluate(max_steps=1000).mean_return >= target


@pytest.mark.parametrize("rows", [None, 20])
def test_gail_alone_from_a_recording_made_in_unity(samples, rows):
    demos = ul.load_demo(samples / "demos" / "Expert3DBall.demo")
    model = ul.PPO(ul.open("3DBall", agents=64), rewards=[ul.GAIL(demos[0][:rows])])
    model.train(100_000)
    assert model.evaluate().mean_return >= 90


@pytest.mark.parametrize(
    ("learner", "task", "steps", "target"),
    [("PPO", "CartPole-v1", 60_000, 475), ("SAC", "Pendulum-v1", 16_000, -200)],
)
def test_gymnasium_tasks(learner, task, steps, target):
    model = getattr(ul, learner)(ul.open(f"gymnasium:{task}"))
    model.train(steps)
    assert model.evaluate(episodes=32, seed=1).mean_return >= target
