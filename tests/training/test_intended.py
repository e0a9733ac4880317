"""`train(intended=…)` charts the share of episodes that are as meant."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unitylab as ul
from tests.support.corridor import Corridor, arrives, corridor, with_tip
from unitylab.data.episodes import trajectories_of
from unitylab.data.statistics.whole_episodes import EpisodeAssembler
from unitylab.views.training.charts import training_chart


def test_the_share_parts_from_the_return_under_a_flawed_reward_alone():
    sound, tipped = ul.PPO(corridor()), ul.PPO(corridor(with_tip))
    for model in (sound, tipped):
        model.train(25_000, intended=arrives)
        assert model.history["mean_return"][-1] > model.history["mean_return"][0]
    assert tipped.history["intended"][-1] < 0.3 < 0.9 < sound.history["intended"][-1]
    assert "As meant" in training_chart(tipped.history).to_svg("")
    tipped.train(2100)
    assert "intended" not in tipped.history[-1]


def test_short_episodes_do_not_crowd_out_long_ones():
    class Split(Corridor):
        """Half of the agents fail at once, again and again. The others always last."""

        def step(self, actions):
            return {"time": 0.0}, np.arange(self.agents) % 2 == 0

    model = ul.PPO(corridor(scene=Split))
    model.train(4200, intended=lambda episode: episode.interrupted)
    assert model.history["intended"].tolist() == [0.5, 0.5]


def test_an_intended_that_fails_costs_no_experience():
    model = ul.PPO(corridor())
    with pytest.raises(ul.UnityLabError, match="intended failed with KeyError"):
        model.train(2100, intended=lambda episode: episode.terms["gaol"].any())
    model.train(100, intended=arrives)
    assert model.history["steps"].tolist() == [2048] and 0 < model.history["intended"][0] < 1


@settings(deadline=None)
@given(st.lists(st.integers(1, 199), max_size=12, unique=True))
def test_episodes_come_out_whole_wherever_the_batches_are_cut(cuts):
    episodes = ul.rollout(corridor(), episodes=40, seed=0)
    runs, assembler, edges = trajectories_of(episodes), EpisodeAssembler(), sorted(cuts)
    parts = (runs.between(start, stop) for start, stop in zip([0, *edges], [*edges, len(runs)], strict=True))
    whole = [ended.episode(episodes.spec) for part in parts for ended in assembler.add(part)]
    assert [one.obs[0].tolist() for one in whole] == [one.obs[0].tolist() for one in episodes]
