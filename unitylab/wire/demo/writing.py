"""From episodes to the records of a `.demo` file, laid out as today's Unity recorder does."""

import re
from typing import Any, BinaryIO

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array
from unitylab.data.episodes import Episodes, trajectories_of
from unitylab.data.shaping import GROUP
from unitylab.data.specs import BehaviorSpec, reward_sensors
from unitylab.data.value_names import values_at_fault
from unitylab.wire.actions import brain_parameters, encode_actions
from unitylab.wire.demo.file import write_demo
from unitylab.wire.demo.sensors import not_finite
from unitylab.wire.errors import WireError
from unitylab.wire.messages import AgentInfoActionPair, DemonstrationMeta
from unitylab.wire.records import Records, encode_records

_NAME_LENGTH = 16


def write_episodes(file: BinaryIO, episodes: Episodes, title: str) -> None:
    spec, runs = episodes.spec, trajectories_of(episodes)
    if not spec.observation_specs:
        raise WireError("they have no sensors")
    count = len(runs.frames)
    lasts = np.cumsum(episodes.lengths + 1) - 1
    # A record holds the action and reward that led to its observation, so an episode's first holds zeros.
    outcomes = runs.frame_of + 1
    actions, reward = spec.action_spec.empty_action(count), np.zeros(count, np.float32)
    actions.continuous[outcomes] = runs.moves.actions.continuous
    actions.discrete[outcomes] = runs.moves.actions.discrete
    # A group's reward has a field of its own. A term that a sensor carries is in the observations already.
    grouped = GROUP in runs.moves.terms and GROUP not in reward_sensors(spec).values()
    group_reward = np.zeros(count, np.float32)
    group_reward[outcomes] = runs.moves.terms[GROUP] if grouped else 0
    reward[outcomes] = runs.moves.reward - group_reward[outcomes]

    def at_ends(flags: list[bool]) -> Array:
        column = np.zeros(count, bool)
        column[lasts] = flags
        return column

    terminated = at_ends([episode.terminated for episode in episodes])
    interrupted = at_ends([episode.interrupted for episode in episodes]) & ~terminated
    # Only `done` keeps episodes apart, so one that stopped midway is written as interrupted, and marked so
    # that we can tell. The last needs neither: the file's end does the job.
    unfinished = at_ends([episode.outcome == "unfinished" for episode in episodes])
    unfinished[-1] = False
    # A negative id would mark the file as the work of an old recorder.
    ids = [abs(episode.agent_id) % 2**31 for episode in episodes]
    records = Records(
        runs.frames,
        reward,
        done=terminated | interrupted | unfinished,
        interrupted=interrupted | unfinished,
        agent_id=np.repeat(ids, episodes.lengths + 1),
        group_id=np.full(count, grouped, np.int32),
        group_reward=group_reward,
    )
    try:
        _check_values(records, actions, spec)
    except WireError as error:
        raise WireError(f"in episode {np.searchsorted(lasts, error.row or 0)}, {error}") from error

    counted_episodes = int(records.done.sum()) + 1  # as Unity counts them
    header = DemonstrationMeta(
        api_version=1,
        demonstration_name=re.sub(r"[^A-Za-z0-9 -]", "", title)[:_NAME_LENGTH],
        number_steps=count,
        number_episodes=counted_episodes,
        mean_reward=reward.sum(dtype=np.float64) / counted_episodes,
    )
    rows = zip(
        encode_records(records, spec.observation_specs),
        encode_actions(actions),
        unfinished.tolist(),
        strict=True,
    )
    pairs = (AgentInfoActionPair(agent_info=info, action_info=act, unfinished=cut) for info, act, cut in rows)
    # No trailer, and each action in both of its forms: by these `load_demo` knows the order of our pixels.
    write_demo(file, header, brain_parameters(episodes.name, spec.action_spec, is_training=False), pairs)


def _check_values(records: Records, actions: ActionTuple, behavior: BehaviorSpec) -> None:
    """Refuse what no learner could use. Continuous actions beyond ±1 pass: a mouse makes those."""
    spec, sensors = behavior.action_spec, zip(records.frames.sensors, behavior.observation_specs, strict=True)
    floats: dict[str, tuple[Array, Any]] = {f"sensor {index}": pair for index, pair in enumerate(sensors)}
    floats |= {"the reward": (records.reward, None), "the action": (actions.continuous, spec)}
    floats["the group reward"] = records.group_reward, None
    for what, (values, described) in floats.items():
        if values.dtype.kind == "f" and (rows := not_finite(values)):
            row = values[rows[0]]
            where = f": {values_at_fault(row, ~np.isfinite(row), described)}" if described else ""
            raise WireError(f"{what} is NaN or infinite{where}", rows[0])
    outside = ((actions.discrete < 0) | (actions.discrete >= spec.discrete_branches)).any(axis=1)
    if outside.any():
        row = int(outside.argmax())
        problem = f"the action {actions.discrete[row].tolist()} is outside the branches"
        raise WireError(f"{problem} {spec.discrete_branches}", row)
