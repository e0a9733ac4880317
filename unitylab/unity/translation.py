"""Between one player's messages and our arrays."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array, take
from unitylab.data.specs import ActionSpec, BehaviorSpec, reward_sensors, split_branches
from unitylab.data.steps import DecisionSteps, TerminalSteps
from unitylab.unity.companion.labels import described
from unitylab.unity.companion.reading import Companion, NoteReader
from unitylab.wire import handshake
from unitylab.wire.actions import declared_actions, read_action_spec, write_actions
from unitylab.wire.errors import RecordError, WireError
from unitylab.wire.messages import Message, UnityMessage
from unitylab.wire.notes import is_notes
from unitylab.wire.observations import Sensor, read_sensor
from unitylab.wire.pixel_order import PixelOrder, order_of_package
from unitylab.wire.records import Records, decode_records


class Translator:
    """Knows the behaviours that player `index` of `players` has announced, which it does only once."""

    def __init__(
        self, index: int, players: int, pixel_order: PixelOrder = "auto", companion: Companion | None = None
    ) -> None:
        self._companion = companion or Companion()
        self.notes = NoteReader(self._companion)
        self._index, self._players, self._pixel_order = index, players, pixel_order
        self._brains: dict[str, Message] = {}
        self._sensors: dict[str, list[Sensor]] = {}
        self._reward_sensors: dict[str, dict[int, str]] = {}
        self.specs: dict[str, BehaviorSpec] = {}
        self.met: set[str] = set()  # the behaviours whose specs the environment has accepted
        self.deciding: dict[str, int] = {}  # how many actions the last output asked for

    def note_behaviors(self, output: Message) -> None:
        for brain in output.rl_initialization_output.brain_parameters:
            self._brains[brain.brain_name] = brain

    @property
    def announced(self) -> list[str]:
        return list(self._brains)

    def read(self, output: Message, package_version: str) -> dict[str, Records]:
        """The records of each behaviour that has any."""
        found = {}
        for key, listed in sorted(output.rl_output.agentInfos.items()):
            if infos := listed.value:
                notes: list[bytes] = []
                try:
                    if is_new := key not in self.specs:
                        self._learn_spec(key, infos[0], package_version)
                    records = decode_records(infos, self._sensors[key], self.specs[key].action_spec, notes)
                except WireError as error:
                    agent = (
                        "" if error.row is None else f", agent {self._ours(np.array(infos[error.row].id))}"
                    )
                    raise RecordError(f"for {key}{agent}, {error}") from error
                if notes:
                    self._take_notes(key, records, notes)
                if is_new and notes and key in self._companion.descriptions:
                    self.specs[key] = described(key, self.specs[key], self._companion.descriptions[key])
                if self._players > 1:
                    records.agent_id = self._ours(records.agent_id)
                    records.group_id = self._ours(records.group_id) * (records.group_id != 0)
                found[key] = records
        self.deciding = {
            key: len(records) - int(np.count_nonzero(records.done)) for key, records in found.items()
        }
        return found

    def _take_notes(self, key: str, records: Records, notes: list[bytes]) -> None:
        noted = self.notes.read(key, notes)
        records.terms, records.frames.snapshot = noted.terms, noted.snapshot
        for index, name in self._reward_sensors[key].items():
            if name not in noted.terms:  # or a term that is sent both ways would count twice
                records.terms[name] = records.frames.sensors[index][:, 0].copy()

    def as_declared(self, key: str, actions: ActionTuple) -> ActionTuple:
        """The player expects a 0 for each branch of size 0, which the spec leaves out."""
        _, branches = declared_actions(self._brains[key])
        if 0 not in branches:
            return actions
        discrete = np.zeros((len(actions), len(branches)), np.int32)
        discrete[:, np.flatnonzero(branches)] = actions.discrete
        return ActionTuple(actions.continuous, discrete)

    def owns(self, agent_ids: Array) -> Array:
        return agent_ids % self._players == self._index

    def _ours(self, ids: Array) -> Array:
        """Each player counts its agents from 0, so the players' numbers are interleaved."""
        return ids * self._players + self._index

    def _learn_spec(self, key: str, record: Message, package_version: str) -> None:
        if key not in self._brains:
            raise WireError("no brain parameters came with its first agent")
        channels_last = (handshake.major(package_version) or 0) < 3
        order = order_of_package(package_version) if self._pixel_order == "auto" else self._pixel_order
        observed = [seen for seen in record.observations if not is_notes(seen)]
        self._sensors[key] = [read_sensor(seen, channels_last, order) for seen in observed]
        actions = read_action_spec(self._brains[key])
        self.specs[key] = BehaviorSpec([sensor.spec for sensor in self._sensors[key]], actions)
        self._reward_sensors[key] = reward_sensors(self.specs[key])


def split_late_endings(records: Records) -> tuple[Records, Records | None]:
    """Set apart the endings that follow a decision of the same agent, and so are that decision's outcome.

    Unity sends one when an agent that has just decided is ended while the others are still observing.
    """
    if not np.count_nonzero(records.done[1:] > records.done[:-1]):  # all endings come first
        return records, None
    order = np.argsort(records.agent_id, kind="stable")  # each agent's records together, as they came
    agent, done = records.agent_id[order], records.done[order]
    late = np.zeros(len(records), bool)
    late[order[1:]] = done[1:] & ~done[:-1] & (agent[1:] == agent[:-1])
    return (take(records, ~late), take(records, late)) if late.any() else (records, None)


def to_steps(
    records: Records, actions: ActionSpec, nobody: TerminalSteps
) -> tuple[DecisionSteps, TerminalSteps]:
    """Deciding agents keep the order of their records, since Unity matches actions by position."""
    if not np.count_nonzero(records.done):
        return _decisions(records, actions), nobody
    ended = take(records, records.done)
    terminals = TerminalSteps(
        ended.frames.sensors,
        ended.reward,
        ended.interrupted,
        ended.agent_id,
        ended.group_id,
        ended.group_reward,
        terms=ended.terms or None,
    )
    terminals.snapshot = ended.frames.snapshot
    return _decisions(take(records, ~records.done), actions), terminals


def _decisions(going: Records, actions: ActionSpec) -> DecisionSteps:
    masks = split_branches(actions, going.frames.mask) or None
    decisions = DecisionSteps(
        going.frames.sensors,
        going.reward,
        going.agent_id,
        masks,
        going.group_id,
        going.group_reward,
        terms=going.terms or None,
    )
    decisions.snapshot = going.frames.snapshot
    return decisions


def reply(command: int, actions: Mapping[str, ActionTuple], side_channel: bytes) -> bytes:
    message = UnityMessage()
    message.header.status = handshake.CARRY_ON
    content = message.unity_input.rl_input
    content.SetInParent()  # even when empty: without it, the player's list of waiting agents goes stale
    content.command, content.side_channel = command, side_channel
    for key, rows in actions.items():
        write_actions(rows, content.agent_actions[key])
    return message.SerializeToString()
