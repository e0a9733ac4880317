"""Recordings of agents with actuator components, whose files declare only some of their branches."""

import numpy as np
import pytest

import unitylab as ul
from tests.wire.helpers import floats, record, recording
from unitylab.wire.demo.actuators import resized_for

pytestmark = pytest.mark.filterwarnings("ignore:.*actuator components")


def write(file, declared, choices, mask=()):
    brain = {"action_spec": {"num_discrete_actions": len(declared), "discrete_branch_sizes": declared}}
    actions = [{"discrete_actions": chosen} for chosen in [choices[0], *choices]]
    file.write_bytes(recording([record(0, action, action_mask=bytes(mask)) for action in actions], brain))
    return file


def game(*branches, continuous=0):
    return ul.ActionSpec(continuous, branches)


@pytest.mark.parametrize(
    ("declared", "choices", "mask", "branches"),
    [
        ([3], [[1, 0], [1, 2]], [1, 0, 0, 0, 0, 0, 0], (4, 3)),  # nothing tells, and this is usual
        ([3], [[1, 3], [1, 0]], [0] * 7, (3, 4)),  # option 3 does not fit the declared branch
        ([3], [[1, 0], [1, 2]], [0, 0, 0, 0, 1, 0, 0], (3, 4)),  # or a masked option would have been chosen
        ([3], [[1, 0], [0, 2]], [], (2, 3)),
        ([2, 2], [[4, 1, 0, 2]], [], (5, 2, 2, 3)),
        ([], [[1, 0]], [0, 0, 1, 0, 0], (4, 1)),
    ],
)
def test_the_declared_branches_are_found_among_the_others(tmp_path, declared, choices, mask, branches):
    with pytest.warns(ul.UnityLabWarning, match="actuator components. The order and sizes .* inferred"):
        (episode,) = ul.load_demo(write(tmp_path / "a.demo", declared, choices, mask))
    assert episode.spec.action_spec.discrete_branches == branches
    assert episode.actions.discrete.tolist() == choices


def test_continuous_actions_of_an_actuator_leave_the_branches_certain(tmp_path):
    brain = {"action_spec": {"num_discrete_actions": 1, "discrete_branch_sizes": [3]}}
    action = {"continuous_actions": floats(0.5), "discrete_actions": [1]}
    (tmp_path / "a.demo").write_bytes(recording([record(0, action)] * 2, brain))
    demos = ul.load_demo(tmp_path)
    assert demos.spec.action_spec == ul.ActionSpec(1, (3,))
    assert resized_for(demos, game(4, continuous=1)) is demos


def test_sittings_that_used_different_options_load_together(tmp_path):
    write(tmp_path / "a.demo", [3], [[1, 2]])
    write(tmp_path / "b.demo", [3], [[3, 0]])
    demos = ul.load_demo(tmp_path)
    assert [episode.spec.action_spec.discrete_branches for episode in demos] == [(4, 3)] * 2


def test_inferred_sizes_give_way_to_the_games(tmp_path):
    demos = ul.load_demo(write(tmp_path / "a.demo", [3], [[1, 0], [0, 2]]))
    for branches in [(4, 3), (3, 6)]:
        (episode,) = resized_for(demos[:1], game(*branches))
        assert [mask.shape for mask in episode.action_mask] == [(3, size) for size in branches]
        assert np.array_equal(episode.actions.discrete, demos[0].actions.discrete)
    for other in [game(3, 2), game(4, 3, 2), game(4, 3, continuous=1)]:
        assert resized_for(demos, other) is demos


def test_a_recording_that_never_used_some_options_teaches_the_game(tmp_path):
    class Lever(ul.Scene):
        spec = ul.BehaviorSpec([ul.ObservationSpec((1,))], game(4, 3))
        max_steps = 3

        def reset(self, agents):
            pass

        def observe(self):
            return [np.zeros((self.agents, 1))]

        def step(self, actions):
            return {"pull": actions.discrete[:, 0]}, np.zeros(self.agents, bool)

    demos, env = ul.load_demo(write(tmp_path / "a.demo", [3], [[1, 2]] * 16)), ul.open(Lever, agents=4)
    small = {"buffer_size": 32, "batch_size": 16, "learning_rate": 3e-3}
    for model in [
        ul.BC(demos, env, held_out=0, batch_size=16, learning_rate=3e-3),
        ul.PPO(env, rewards=[ul.GAIL(demos)], cloning=ul.Cloning(demos), **small),
    ]:
        model.train(640)
        model.save(tmp_path / "a.ul")
        assert ul.load(tmp_path / "a.ul", env).evaluate(1)[0].actions.discrete[0].tolist() == [1, 2]
    assert ul.audit(env, reference=demos, steps=100).episodes["reference"].spec == Lever.spec
