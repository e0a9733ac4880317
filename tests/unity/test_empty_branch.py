"""Games that declare a leftover branch of size 0."""

import pytest

import unitylab as ul
from tests.support.recorded import KEY, made_up, playing, seen
from unitylab.wire.messages import UnityMessage


@pytest.mark.parametrize(("declared", "chosen", "sent"), [([0], [], [0]), ([3, 0, 2], [2, 1], [2, 0, 1])])
def test_the_spec_leaves_it_out_and_the_player_gets_a_zero(declared, chosen, sent):
    messages = made_up([seen(0, 0)], [seen(0, 1)])
    first = UnityMessage.FromString(messages[2])
    actions = first.unity_output.rl_initialization_output.brain_parameters[0].action_spec
    actions.num_discrete_actions = len(declared)
    actions.discrete_branch_sizes.extend(declared)
    messages[2] = first.SerializeToString()
    with playing(messages) as (env, replies):
        assert env.behaviors[KEY].action_spec == ul.ActionSpec(1, [size for size in declared if size])
        env.step(ul.ActionTuple([[0.5]], [chosen]))
    assert replies[2].agent_actions[KEY].value[0].discrete_actions == sent
