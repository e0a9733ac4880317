"""Turns one behaviour's asynchronous steps into per-agent transitions.

Any subset of agents may report in a step. The ledger gives each agent a slot, keeps its last decision there,
and completes a transition when that agent next reports. Rollouts and trainers all read its transitions.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.agents import DECIDING, FINISHED, INTERRUPTED, NOT_ENDED, WAITING, AgentColumns
from unitylab.data.columns import Array, grown, join, take
from unitylab.data.errors import SimulationError
from unitylab.data.frames import Frames
from unitylab.data.specs import BehaviorSpec
from unitylab.data.steps import BehaviorSteps, DecisionSteps, TerminalSteps
from unitylab.data.transitions import Transitions

# A destroyed agent looks like one between episodes, so an ended agent is listed for this many steps.
STEPS_LISTED_AFTER_ENDING = 200
_NOBODY: Array = np.zeros(0, np.intp)


class Ledger:
    def __init__(self, name: str, spec: BehaviorSpec) -> None:
        self.name, self.spec = name, spec
        self.episodes_started = 0  # also the serial number of the next one; it survives resets
        self._options = sum(spec.action_spec.discrete_branches)
        self._ids_return = False  # whether an id has been seen to outlive its episode
        self.clear()

    def clear(self) -> None:
        """Forget every agent, as a reset does."""
        self._clock = 0
        self._slot_of: dict[int, int] = {}
        self._free: list[int] = []
        self._newcomers = 0
        self._deciding = _NOBODY
        self._deciding_ids = b""
        # One row per slot.
        self._frames: Frames | None = None
        self._actions = self.spec.action_spec.empty_action(0)
        self._agent_id: Array = np.zeros(0, np.int32)
        self._status: Array = np.zeros(0, np.int8)
        self._serial: Array = np.zeros(0, np.int64)
        self._episode: Array = np.zeros(0, np.int64)
        self._step: Array = np.zeros(0, np.int64)
        self._return: Array = np.zeros(0)
        self._last_return: Array = np.zeros(0)
        self._ended_at: Array = np.zeros(0, np.int64)
        self._ended_as: Array = np.zeros(0, np.int8)

    def answer(self, actions: ActionTuple) -> None:
        """Note the actions sent to the deciding agents."""
        self._actions.continuous[self._deciding] = actions.continuous
        self._actions.discrete[self._deciding] = actions.discrete
        self._status[self._deciding] = WAITING

    def record(self, decisions: DecisionSteps, terminals: TerminalSteps) -> BehaviorSteps:
        """Book one step. Terminals go first, since one id can end an episode and start the next in a step."""
        self._clock += 1
        if len(self._slot_of) > len(self._deciding):
            self._drop_departed()
        self._newcomers = 0
        completed = []
        if len(terminals):
            completed += self._record_terminals(terminals)
        if len(decisions):
            completed += self._record_decisions(decisions)
        else:
            self._deciding, self._deciding_ids = _NOBODY, b""
        transitions = None if not completed else completed[0] if len(completed) == 1 else join(completed)
        return BehaviorSteps(decisions, terminals, transitions, *self._absent())

    def forget(self, agent_ids: Iterable[int]) -> None:
        """Drop agents that are gone for good. Their open episodes get no ending."""
        self._free += [self._slot_of.pop(agent) for agent in agent_ids if agent in self._slot_of]
        self._deciding_ids = b""

    def agents(self) -> AgentColumns:
        slots = self._occupied()
        return AgentColumns(
            behavior=np.full(len(slots), self.name),
            agent_id=self._agent_id[slots],
            status=self._status[slots],
            episode=np.maximum(self._episode[slots], 0),
            step=self._step[slots],
            return_so_far=self._return[slots],
            last_return=self._last_return[slots],
            just_ended=np.where(self._ended_at[slots] == self._clock, self._ended_as[slots], NOT_ENDED),
        )

    def latest_frame(self, agent_id: int | None) -> Frames | None:
        """What an agent last saw, as a batch of one."""
        if agent_id is None or agent_id not in self._slot_of or self._frames is None:
            return None
        return take(self._frames, np.array([self._slot_of[agent_id]]))

    def _record_terminals(self, terminals: TerminalSteps) -> list[Transitions]:
        slots = self._slots(terminals.agent_id)
        frames = Frames(terminals.raw_obs, np.zeros((len(slots), self._options), bool), terminals.snapshot)
        # Unity can end an agent that never decided. That ending completes no transition.
        acted = self._status[slots] == WAITING
        completed = self._complete(terminals, frames, slots, acted)
        self._status[slots] = self._ended_as[slots] = np.where(terminals.interrupted, INTERRUPTED, FINISHED)
        self._ended_at[slots] = self._clock
        self._last_return[slots[acted]] = self._return[slots[acted]]
        self._keep(slots, frames)
        return completed

    def _record_decisions(self, decisions: DecisionSteps) -> list[Transitions]:
        ids = decisions.agent_id.tobytes()
        slots = self._deciding if ids == self._deciding_ids else self._slots(decisions.agent_id)
        if self._options and decisions.action_mask is None:
            branches = self.spec.action_spec.discrete_branches
            decisions.action_mask = [np.zeros((len(slots), size), bool) for size in branches]
        frames = frames_of(decisions, self.spec)
        acted = self._status[slots] == WAITING
        completed = self._complete(decisions, frames, slots, acted)
        decisions.first, decisions.slot = ~acted, slots.copy()
        self._start_episodes(slots[decisions.first])
        self._status[slots] = DECIDING
        self._deciding, self._deciding_ids = slots, ids
        self._keep(slots, frames)
        return completed

    def _complete(
        self, report: DecisionSteps | TerminalSteps, frames: Frames, slots: Array, acted: Array
    ) -> list[Transitions]:
        """Pair the rows that `acted` with the decisions that they follow."""
        rows = acted.nonzero()[0]
        if not len(rows):
            return []
        assert self._frames is not None
        slots = slots[rows]
        reward, terms = report.reward[rows], take(report.terms, rows)
        ended = isinstance(report, TerminalSteps)
        interrupted = (
            report.interrupted[rows] if isinstance(report, TerminalSteps) else np.zeros(len(rows), bool)
        )
        transitions = Transitions(
            before=take(self._frames, slots),
            actions=take(self._actions, slots),
            after=take(frames, rows),
            reward=reward,
            terms=terms,
            original_reward=reward,
            original_terms=terms,
            group_reward=report.group_reward[rows],
            terminated=interrupted ^ ended,
            interrupted=interrupted,
            agent_id=report.agent_id[rows],
            episode=self._serial[slots],
            step=self._step[slots],
            slot=slots,
        )
        self._step[slots] += 1
        self._return[slots] += transitions.reward
        return [transitions]

    def _start_episodes(self, slots: Array) -> None:
        if len(slots):
            self._ids_return = self._ids_return or bool((self._episode[slots] >= 0).any())
            self._serial[slots] = self.episodes_started + np.arange(len(slots))
            self.episodes_started += len(slots)
            self._episode[slots] += 1
            self._step[slots] = self._return[slots] = 0

    def _keep(self, slots: Array, frames: Frames) -> None:
        if self._frames is None:
            self._frames = take(frames, _NOBODY)
        if len(self._frames) < len(self._status):
            self._frames = self._frames.grown(len(self._status))
        self._frames.put(slots, frames)

    def _slots(self, agent_ids: Array) -> Array:
        ids = agent_ids.tolist()
        if len(set(ids)) < len(ids):
            twice = next(agent for agent in ids if ids.count(agent) > 1)
            raise SimulationError(
                f"{self.name} listed agent {twice} twice in one batch. Ids must be distinct."
            )
        unseen = [agent for agent in ids if agent not in self._slot_of]
        if unseen:
            self._admit(unseen)
        return np.array([self._slot_of[agent] for agent in ids], np.intp)

    def _admit(self, agent_ids: list[int]) -> None:
        if len(agent_ids) > len(self._free):
            self._grow(max(2 * len(self._status), len(self._slot_of) + len(agent_ids)))
        slots = [self._free.pop() for _ in agent_ids]
        self._slot_of.update(zip(agent_ids, slots, strict=True))
        self._newcomers += len(slots)
        self._agent_id[slots] = agent_ids
        self._status[slots] = FINISHED
        self._episode[slots] = self._ended_at[slots] = -1
        self._step[slots] = self._return[slots] = 0
        self._last_return[slots] = np.nan

    def _grow(self, size: int) -> None:
        self._free[:0] = reversed(range(len(self._status), size))
        self._actions = ActionTuple(
            grown(self._actions.continuous, size), grown(self._actions.discrete, size)
        )
        for name in ["agent_id", "status", "serial", "episode", "step", "return", "last_return", "ended_at", "ended_as"]:
            setattr(self, f"_{name}", grown(getattr(self, f"_{name}"), size))

    def _drop_departed(self) -> None:
        """Stop listing ended agents that are not coming back, so that the ledger stays small."""
        slots = self._occupied()
        ended = slots[self._status[slots] >= FINISHED]
        ended = ended[np.argsort(self._ended_at[ended], kind="stable")]
        overdue = int((self._clock - self._ended_at[ended] > STEPS_LISTED_AFTER_ENDING).sum())
        # Some players give an agent a new id for each episode. There, a newcomer replaces an ended agent.
        replaced = 0 if self._ids_return else self._newcomers
        self.forget(self._agent_id[ended[: max(overdue, replaced)]].tolist())

    def _occupied(self) -> Array:
        slots = np.fromiter(self._slot_of.values(), np.intp, len(self._slot_of))
        return slots[np.argsort(self._agent_id[slots])]

    def _absent(self) -> tuple[Array, Array]:
        if len(self._slot_of) == len(self._deciding):
            return _NOBODY, _NOBODY
        slots = self._occupied()
        resting = (self._status[slots] >= FINISHED) & (self._ended_at[slots] < self._clock)
        return self._agent_id[slots[self._status[slots] == WAITING]], self._agent_id[slots[resting]]


def frames_of(decisions: DecisionSteps, spec: BehaviorSpec) -> Frames:
    """What the deciding agents see, with the masks of all branches side by side."""
    if decisions.action_mask:
        mask = np.concatenate(decisions.action_mask, axis=1)
    else:
        mask = np.zeros((len(decisions), sum(spec.action_spec.discrete_branches)), bool)
    return Frames(decisions.raw_obs, mask, decisions.snapshot)


# What a simulator reports for one step: behaviour key → its decisions and terminals.
Report = Mapping[str, tuple[DecisionSteps, TerminalSteps]]
