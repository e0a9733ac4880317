import numpy as np
import pytest

import unitylab as ul
from tests.support.corridor import Corridor, arrives, corridor, with_tip
from tests.views.fixtures import MARKUP, Page
from unitylab.data.shaping import Shaping
from unitylab.diagnosis.repairing.csharp import csharp_for
from unitylab.diagnosis.repairing.edits import Change, edits_for
from unitylab.diagnosis.repairing.reward_code import call_for


def share_learned(env):
    model = ul.PPO(env, seed=7)
    model.train(15_000)
    return np.mean([arrives(episode) for episode in model.evaluate(50, deterministic=False)])


def returns(env):
    return ul.rollout(env, episodes=40, seed=0).returns


@pytest.mark.slow
@pytest.mark.parametrize(("fn", "weights"), [((with_tip,), {}), ((), {"time": 200, "goal": 2})])
def test_its_code_mends_the_reward_and_nothing_changes_until_then(fn, weights):
    env, pasted = corridor(*fn, **weights), corridor(*fn, **weights)
    proposal = ul.repair(ul.audit(env, intended=arrives, steps=60_000), steps=240_000)
    assert proposal.before < 0.3 < 0.7 <= proposal.after and "arrives" not in proposal.code
    assert " ".join(proposal.code.split()) in " ".join(Page(proposal._repr_html_()).text.split())
    assert share_learned(env) < 0.3
    proposal.apply(env)
    for _ in range(2):  # a cell may be run twice
        exec(proposal.code, {"env": pasted})
    assert returns(pasted) == pytest.approx(returns(env))
    assert share_learned(pasted) >= 0.7


@pytest.mark.slow
def test_thumbs_are_enough_to_go_by():
    report = ul.audit(corridor(pit=-3), steps=60_000)
    with pytest.raises(ul.UnityLabError, match="must know what was meant"):
        ul.repair(report)
    for one in report.gallery:
        one.meant = bool(arrives(one.episodes[0]))
    assert ul.repair(report, steps=240_000).after >= 0.7


def test_it_says_plainly_when_it_found_nothing():
    env = corridor()
    proposal = ul.repair(ul.audit(env, intended=lambda one: len(one) == 13, steps=9000), steps=30_000)
    assert (proposal.code, proposal.after) == ("", proposal.before) and "No repair was found" in repr(
        proposal
    )
    with pytest.raises(ul.UnityLabError, match="no repair to apply"):
        proposal.apply(env)
    with pytest.raises(ul.UnityLabError, match=r"the report that ul\.audit returns"):
        ul.repair(env)


@pytest.mark.parametrize("name", ["tip", MARKUP, "a\nb # {obs} \\", "class", "other"])
def test_every_edit_is_code_that_runs_whatever_a_term_is_called(name):
    class Named(Corridor):
        def step(self, actions):
            terms, ended = super().step(actions)
            return {**terms, name: 0.3 * (actions.discrete[:, 0] == 2)}, ended

    env = corridor(scene=Named)
    played = ul.rollout(env, episodes=300, seed=0)
    exploit = played.filter(lambda one: not one.terminated)
    meant = played.filter(lambda one: arrives(one) and len(one) < 7)
    edits = edits_for(exploit, meant, played[:16], 1.0)
    assert {"undoing", "potential", "ending", name} <= {edit.term for edit in edits}
    assert "cap" in {edit.kind for edit in edits}
    original = returns(env)
    for edit in edits:
        exec(call_for([Change(edit, edit.amounts[0])], Shaping()), {"env": env, "ul": ul})
        assert returns(env) != pytest.approx(original), edit.words
        csharp = csharp_for([Change(edit, edit.amounts[0])], Shaping()).splitlines()
        assert all(line.startswith("//") or ";" in line for line in csharp)
        assert f"{edit.amounts[0]:g}f" in "".join(csharp[1:]) and "AddReward(" in "".join(csharp[1:])


def test_a_repair_in_the_games_own_calls():
    env = corridor(with_tip)
    played = ul.rollout(env, episodes=300, seed=0)
    edits = edits_for(played.filter(lambda one: not one.terminated), played.filter(arrives), played[:16], 1.0)
    weight, undoing = (next(one for one in edits if one.term == term) for term in ("tip", "undoing"))
    assert csharp_for([Change(weight, 0.5), Change(undoing, -0.3)], Shaping()).splitlines() == [
        '// In place of this.AddReward("tip", amount):',
        'this.AddReward("tip", 0.5f * amount);',
        "// Once for each decision. With a Decision Period above 1, OnActionReceived runs more often.",
        "// value is 'x', as the agent observes it.",
        'this.AddReward("undoing", -0.3f * Mathf.Max(0f, lastValue - value));',
        "lastValue = value;  // also in OnEpisodeBegin",
        "// Where the game pays by SetReward, keep SetReward.",
    ]
