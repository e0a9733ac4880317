import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

import unitylab as ul
from tests.support.mocks import Dial, Staggered
from tests.support.players import Build
from unitylab.adapters import to_pettingzoo

# The API test only warns of some faults.
pytestmark = pytest.mark.filterwarnings("error:Live agent", "error:Agent was given", "ignore:Unity takes its")

KINDS = {
    "3DBall": lambda: ul.open("3DBall", agents=3),
    "GridWorld": lambda: ul.open("GridWorld", agents=2),
    "mixed actions": lambda: ul.open(Dial),
    "staggered": Staggered,
    "fresh ids": lambda: Staggered(fresh_ids=True),
    "two teams": lambda: Staggered(behaviors=("Mock?team=0", "Mock?team=1")),
}


@pytest.mark.parametrize("kind", KINDS)
def test_pettingzoo_accepts_the_adapter(kind):
    parallel_api_test(to_pettingzoo(KINDS[kind]()), num_cycles=100)


def test_seeds_repeat():
    parallel_seed_test(lambda: to_pettingzoo(KINDS["3DBall"]()), num_cycles=10)


@pytest.mark.parametrize("fresh_ids", [False, True])
def test_each_agent_plays_one_whole_episode_at_its_own_pace(fresh_ids):
    adapter = to_pettingzoo(Staggered(fresh_ids=fresh_ids))
    seen, _ = adapter.reset()
    returns, last = dict.fromkeys(adapter.agents, 0.0), {}
    while adapter.agents:
        seen, rewards, terminated, _, _ = adapter.step({name: seen[name][:1] for name in adapter.agents})
        for name, reward in rewards.items():
            returns[name] += reward
        last |= {name: seen[name][1] for name in seen if terminated[name]}
    assert returns == last == {"Mock_0": 4, "Mock_1": 5, "Mock_2": 6}
    assert adapter.possible_agents == list(returns)
    with pytest.raises(ul.UnityLabError, match="Call reset"):
        adapter.step({})


@pytest.mark.filterwarnings("ignore:No agents present but")  # the destroyed one misses later runs
def test_a_players_agents_come_and_go_and_show_their_masks(tmp_path, request):
    late = {"name": "Late", "agents": 1, "appears_at": 6, "continuous": 1, "branches": []}
    options = {"continuous": 0, "branches": [3, 2], "masks": True, "period": 2, "stagger": True}
    game = Build(tmp_path / "build", **options, max_step=12, destroy_after=[0, 0, 8], behaviors=[{}, late])
    request.addfinalizer(game.finish)
    adapter = to_pettingzoo(game.open())
    seen, _ = adapter.reset()
    endings, masks = {}, set()
    while adapter.agents:
        actions = {}
        for name in adapter.agents:
            assert seen[name] in adapter.observation_space(name)
            mask = seen[name].get("action_mask")
            masks.add(mask and tuple(np.concatenate(mask)))
            actions[name] = adapter.action_space(name).sample(mask)
        seen, _, terminated, truncated, infos = adapter.step(actions)
        endings |= {infos[n]["agent_id"]: truncated[n] for n in seen if terminated[n] or truncated[n]}
    assert sorted(adapter.possible_agents) == ["Game_0", "Game_1", "Game_2", "Late_0"]
    assert [endings[agent] for agent in sorted(endings)] == [True, True, False, True]
    assert masks == {None, (1, 1, 1, 1, 1), (1, 1, 0, 1, 0)}
    parallel_api_test(adapter, num_cycles=30)


def test_a_missing_or_misnamed_action_is_refused():
    adapter = to_pettingzoo(ul.open("Basic", agents=2))
    adapter.reset()
    with pytest.raises(ul.UnityLabError, match="Basic_1 is deciding"):
        adapter.step({"Basic_0": 1})
    with pytest.raises(ul.UnityLabError, match="Did you mean 'Basic_1'"):
        adapter.step({"Basic_0": 1, "basic1": 1})
    assert len(adapter.step({"Basic_0": 1, "Basic_1": 1})[0]) == 2
