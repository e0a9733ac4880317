"""Every release must open the files in version1/. If this fails, migrate them in `read_archive`."""

import json
from pathlib import Path

import numpy as np
import pytest

import unitylab as ul
from tests.support.puzzles import drift
from tests.support.training import same_weights, weights

FOLDER = Path(__file__).with_name("version1")


def scene_for(name):
    return drift(camera=name == "ppo", side=2)


def actions_of(model, name):
    """What the model does over two episodes whose observations are fixed."""

    class Exam(scene_for(name)):
        def reset(self, agents):
            self.place[agents] = np.array([[-0.9, 0.4], [0.7, -0.2]])[agents]

        def step(self, actions):
            self.place = -0.8 * self.place[:, ::-1]
            return {}, False

    episodes = ul.rollout(ul.open(Exam, agents=2), model, episodes=2, deterministic=True)
    return np.concatenate([np.hstack([one.actions.continuous, one.actions.discrete]) for one in episodes])


@pytest.mark.parametrize("name", ["ppo", "sac", "bc"])
def test_it_opens_acts_as_it_did_and_trains_on(name):
    model, untouched = (ul.load(FOLDER / f"{name}.ul", ul.open(scene_for(name))) for _ in range(2))
    expected = json.loads((FOLDER / "actions.json").read_text(encoding="utf-8"))[name]
    assert actions_of(model, name) == pytest.approx(np.array(expected), abs=1e-4)
    model.train(1024)
    assert len(model.history) > len(untouched.history) > 0
    assert not same_weights(model, untouched)
    assert weights(model).isfinite().all()


def test_the_other_parts_are_there():
    ppo, sac = ul.load(FOLDER / "ppo.ul"), ul.load(FOLDER / "sac.ul")
    assert ppo.rewards.names == ["extrinsic", "gail", "curiosity", "rnd"]
    assert len(ppo.cloning.demos) == len(ppo.rewards["gail"].demos) == 2
    assert ppo.curriculum.config == {"wind": ul.Uniform(-0.1, 0.1)}
    assert len(sac._replay) > 100
