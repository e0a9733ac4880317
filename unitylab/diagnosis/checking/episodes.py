"""Checks of how episodes begin and end, and of what is paid around that."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.findings import Finding
from unitylab.data.text import counted, listed
from unitylab.diagnosis.checking.attendance import Attendance
from unitylab.diagnosis.checking.playing import LONG_EPISODE
from unitylab.diagnosis.checking.sample import IDLE, RANDOM, Sample
from unitylab.diagnosis.checking.sensors import FEWEST_STEPS

LARGEST_REWARD = 1000.0
_FEWEST_RESTARTS = 10


def surviving_state(sample: Sample) -> Iterator[Finding]:
    """Does an agent's episode begin where its last one ended?"""
    firsts = sample.runs.starts
    order = np.lexsort([sample.clock[firsts], sample.moves.agent_id[firsts]])
    follows = np.diff(sample.moves.agent_id[firsts[order]]) == 0
    # Where only part of a run was kept, its last step is not its episode's.
    gaps = sample.clock[firsts[order[1:]]] - sample.clock[sample.lasts[order[:-1]]]
    follows &= gaps <= max(10, np.median(gaps[follows]) if follows.any() else 0)
    ends, starts = sample.lasts[order[:-1][follows]], firsts[order[1:][follows]]
    _, owner = np.unique(sample.moves.agent_id[starts], return_inverse=True)
    if (freedom := len(starts) - len(set(owner.tolist())) - 2) < _FEWEST_RESTARTS:
        sample.unjudged.append("whether a restart clears everything, as there were too few.")
        return
    last, first = sample.after[ends], sample.before[starts]
    for sensor in sample.sensors:
        kept = (last[:, sensor.columns] == first[:, sensor.columns]).all(1)
        if kept.mean() > 0.9 and len(np.unique(first[:, sensor.columns], axis=0)) > 5:
            suspects = {sensor.title: sensor.columns[0]}
        else:
            suspects = {
                sample.title(column): column
                for column in (sensor.columns if sensor.kind == "values" else ())
                if _carries_over(last[:, column], first[:, column], owner, freedom)
            }
        for place, column in suspects.items():
            rows = np.argsort(-abs(first[:, column] - np.median(first[:, column])))[:5]
            shown = {"last_episode_ended_at": last[rows, column], "this_one_began_at": first[rows, column]}
            yield sample.finding(
                "state_survives_reset",
                place,
                f"Over {counted(len(starts), 'restart')}, {place} began an episode much as it had "
                "ended the last.",
                "Set it in OnEpisodeBegin. A Rigidbody keeps its velocity and angularVelocity until they are "
                "set, and rays see a moved object only after Physics.SyncTransforms().",
                starts[rows],
                **(shown if sensor.kind == "values" else {}),
            )


def _carries_over(last: Array, first: Array, owner: Array, freedom: int) -> bool:
    """Within each agent, since one that lives apart from the others both ends and begins there."""
    last, first = (one - (np.bincount(owner, one) / np.bincount(owner))[owner] for one in (last, first))
    is_off = [abs(one - np.median(one)) > 0.1 * one.std() + 1e-6 for one in (last, first)]
    if (is_off[0] & is_off[1]).sum() < 6:
        return False
    fit = min(float(np.corrcoef(last, first)[0, 1]), 0.9999)
    slope = fit * first.std() / last.std()  # a faint echo of the last step is not the state itself
    return min(fit, slope) > 0.3 and math.atanh(fit) * math.sqrt(freedom) > 6


def endless(sample: Sample, attendance: Attendance, limit: int | None) -> Iterator[Finding]:
    """`limit` is the game's own on an episode's decisions: 0 if it has none, and None if that is unknown."""
    longest = attendance.longest_episode
    if attendance.endings or limit:
        return
    if longest < (LONG_EPISODE if limit is None else FEWEST_STEPS):
        sample.unjudged.append(f"whether episodes end. None did in {counted(longest, 'decision')}.")
        return
    yield sample.finding(
        "never_ends",
        sample.name,
        f"No episode ended in {counted(longest, 'decision')} of random play. An agent that is lost or stuck "
        "stays so, and ML-Agents reports no return.",
        "Give the agent a Max Step above 0, and see that EndEpisode() is reached. A collision needs a "
        "Rigidbody on one side, and a trigger calls OnTriggerEnter.",
        [int(sample.moves.step.argmax())],
    )


def stillborn(sample: Sample) -> Iterator[Finding]:
    """Episodes that end on their first step, even if the agent does nothing."""
    firsts, reward = sample.runs.starts, sample.moves.original_reward
    tried = [firsts[sample.by(player)[firsts]] for player in (RANDOM, IDLE)]
    shares = [sample.moves.ended[steps].mean() if len(steps) else 0 for steps in tried]
    if len(tried[0]) < 20 or min(shares) < 0.3:
        return
    steps = tried[0][sample.moves.ended[tried[0]]]
    if shares[0] == 1 and np.ptp(reward[steps]) and np.ptp(sample.before[steps], axis=0).any():
        return  # one question to an episode, which is a game too
    shown = sample.spread_out(steps)
    yield sample.finding(
        "ends_at_once",
        sample.name,
        f"{len(steps):,} of {counted(len(tried[0]), 'episode')} ended on their first step, and "
        f"{shares[1]:.0%} did when the agent idled.",
        "See whether OnEpisodeBegin puts the agent inside a wall or on its goal, or leaves a flag or a timer "
        "set. Max Step counts physics ticks, not decisions.",
        shown,
        reward=reward[shown],
    )


def early_reward(sample: Sample, attendance: Attendance) -> Iterator[Finding]:
    """An agent that waits for its first decision collects a few ticks' usual pay, which is harmless."""
    usual = abs(sample.moves.original_reward[~sample.moves.ended])
    harmless = 1.5 * np.quantile(usual, 0.95 if attendance.ever_waited else 0.5) if len(usual) else 0
    paid = [one for one in attendance.early_rewards if abs(one[2]) > harmless]
    if len(paid) < max(1, 0.05 * len(attendance.early_rewards)):
        return
    firsts, amounts = sample.runs.starts, [amount for *_, amount in paid]
    shown = {
        int(next_steps[0]): amount
        for clock, agent, amount in paid[:5]
        if len(
            next_steps := firsts[(sample.moves.agent_id[firsts] == agent) & (sample.clock[firsts] > clock)]
        )
    }
    yield sample.finding(
        "early_reward",
        sample.name,
        f"{len(paid):,} of {counted(attendance.starts, 'episode')} were paid before their first decision, "
        f"typically {np.median(amounts):.3g}. No action earned that, so no learner sees it.",
        "Look for AddReward or SetReward after EndEpisode(), or in OnEpisodeBegin. Pay first, and then end.",
        list(shown),
        paid_before_it=np.array(list(shown.values())),
    )


def reward_scale(sample: Sample) -> Iterator[Finding]:
    reward = sample.moves.original_reward
    if not reward.any() and len(reward) >= FEWEST_STEPS:
        yield sample.finding(
            "no_reward",
            sample.name,
            f"Nothing was paid in {sample.extent()}, so there is nothing to learn from yet.",
            "See that AddReward is reached. If it takes skill, check with policy=, and pay for progress or "
            "start nearer the goal.",
            sample.spread_out(),
        )
    elif abs(reward).max() >= LARGEST_REWARD:
        steps = np.argsort(-abs(reward))[:5]
        term = max(sample.moves.original_terms.items(), key=lambda pair: abs(pair[1][steps[0]]))[0]
        place = "the reward" if term == "other" else f"the term {term!r}"
        yield sample.finding(
            "wild_reward",
            place,
            f"{place} made one step worth {reward[steps[0]]:.3g}. A critic learns best from about -1 to 1.",
            "Scale all rewards down alike, and look for a division by a distance that can be near 0.",
            steps,
            reward=reward[steps],
        )


def vanished(sample: Sample, attendance: Attendance) -> Iterator[Finding]:
    """Agents that were not heard from again, and that no others replaced."""
    agents, quiet = attendance.agents, max(100, 3 * attendance.longest_gap)
    firsts, lasts = (np.sort([getattr(one, end) for one in agents.values()]) for end in ("first", "last"))
    most = int((np.arange(1, len(firsts) + 1) - np.searchsorted(lasts, firsts, "right")).max(initial=0))
    silent = [agent for agent, one in agents.items() if one.last < attendance.clock - quiet]
    # A group's member that has left waits for the group's episode to end. Then the others begin anew.
    restarted: dict[int, int] = {}
    for one in agents.values():
        restarted[one.group] = max(restarted.get(one.group, 0), one.began)
    waiting = {
        agent
        for agent in silent
        if (one := agents[agent]).has_ended and one.group and restarted[one.group] <= one.last
    }
    playing = {one.group for one in agents.values() if one.last >= attendance.clock - quiet}
    if stopped := sorted({agents[agent].group for agent in waiting} - playing):
        sample.unjudged.append(f"whether {listed('group', stopped)} would start again. All members had left.")
    silent = [agent for agent in silent if agent not in waiting]
    if (missing := most - (len(agents) - len(silent))) <= 0:
        return
    gone = sorted(silent, key=lambda agent: agents[agent].last)[-missing:]
    own = [np.flatnonzero((sample.moves.agent_id == agent) & sample.by(RANDOM)) for agent in gone[:5]]
    steps = [int(one[-1]) for one in own if len(one)]
    how = "after an episode's end" if agents[gone[0]].has_ended else "in the middle of an episode"
    yield sample.finding(
        "agents_vanish",
        sample.name,
        f"{missing:,} of {counted(most, 'agent')} stopped asking for decisions {how}, and never came back: "
        f"{listed('agent', sorted(gone))}.",
        "Look for Destroy or SetActive(false) on an agent, and for a path on which RequestDecision is no "
        "longer called. Use EndEpisode(), and put the agent back in OnEpisodeBegin.",
        steps,
        its_last_reward=sample.moves.original_reward[steps],
    )
