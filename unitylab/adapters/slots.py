"""Keeps each of a behaviour's agents in a fixed row, as vector environments need."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from unitylab.adapters.session import Session
from unitylab.adapters.translation import Observations, Translation, row_of
from unitylab.data.columns import Array, put, take
from unitylab.data.errors import UsageError
from unitylab.data.names import behavior_key
from unitylab.data.steps import DecisionSteps, Steps, TerminalSteps
from unitylab.data.text import counted
from unitylab.envs.checks import idle_actions
from unitylab.envs.environment import Environment


@dataclass
class Outcome:
    """What one action for each slot led to. A slot that ended has its last observation in `final`."""

    reward: Array
    terminated: Array
    truncated: Array
    final: dict[int, Any]


class Slots:
    """One step here runs from a decision of all agents to the next, through any endings in between."""

    def __init__(self, env: Environment, behavior: str | None) -> None:
        self._session = Session(env)
        opening = self._session.opening()
        self.key = behavior_key(env.behaviors, behavior)
        self.decisions = self._first_decisions(opening)
        self.count = len(self.decisions)
        self.translation = Translation(env.behaviors[self.key], self.decisions)
        self._seat_afresh()

    def reset(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        self.decisions = self._first_decisions(self._session.resetting(seed, options))
        if len(self.decisions) != self.count:
            raise self._misfit(f"{len(self.decisions)} decided after this reset")
        self._seat_afresh()
        self._session.mark()

    def step(self, given: Any, idle: Array | None = None, restart: bool = True) -> Outcome:
        """Slots marked `idle` do so whatever they are given. Without `restart`, stop once all have ended."""
        self._session.require_in_step()
        actions = take(self.translation.parse(given, self.count), self._slot_of_row)
        if idle is not None and idle.any():
            rows = self._row_of_slot[idle]
            put(actions, rows, take(idle_actions(self.translation.actions, self.decisions), rows))
        self.translation.obey_masks(actions, self.decisions)
        count = self.count
        outcome = Outcome(np.zeros(count, np.float32), np.zeros(count, bool), np.zeros(count, bool), {})
        for steps in self._session.stepping({self.key: actions}):
            part = steps[self.key]
            if len(part.terminals):
                self._note_endings(part.terminals, outcome)
            if not restart and len(outcome.final) == count:
                break
            if len(part.decisions):
                self._seat(part.decisions, outcome)
                going_on = ~(outcome.terminated | outcome.truncated)
                np.copyto(outcome.reward, part.decisions.reward[self._row_of_slot], where=going_on)
                break
        self._session.mark()
        return outcome

    def observations(self) -> Observations:
        return self.translation.observations(self.decisions, self._row_of_slot)

    def allowed(self) -> Array:
        """(slots, options of all branches), true where an option may be chosen."""
        forbidden = self.decisions.action_mask or [np.zeros((self.count, 0), bool)]
        return ~np.concatenate(forbidden, axis=1)[self._row_of_slot]

    def _first_decisions(self, steps: Iterator[Steps]) -> DecisionSteps:
        return next(filter(len, (step[self.key].decisions for step in steps)))

    def _seat_afresh(self) -> None:
        self._row_of_slot = np.argsort(self.decisions.agent_id)
        self._slot_of_row = np.argsort(self._row_of_slot)
        self._slot_of = dict(zip(self.decisions, self._slot_of_row.tolist(), strict=True))

    def _note_endings(self, terminals: TerminalSteps, outcome: Outcome) -> None:
        seen = self.translation.observations(terminals, np.arange(len(terminals)))
        for row, agent in enumerate(terminals):
            slot = self._slot_of.get(agent)
            if slot is not None and slot not in outcome.final:  # Unity can end an agent that never decided
                outcome.final[slot], outcome.reward[slot] = row_of(seen, row), terminals.reward[row]
                (outcome.truncated if terminals.interrupted[row] else outcome.terminated)[slot] = True

    def _seat(self, decisions: DecisionSteps, outcome: Outcome) -> None:
        """A new id takes the slot of an agent that ended, as some players give each episode its own id."""
        if decisions.agent_id.tobytes() != self.decisions.agent_id.tobytes():
            vacant = sorted(
                slot for agent, slot in self._slot_of.items() if agent not in decisions.agent_id_to_index
            )
            if len(decisions) != self.count:
                raise self._misfit(f"{len(decisions)} decided in this step")
            if not outcome.final.keys() >= set(vacant):
                raise self._misfit("others decided in this step")
            newcomers = sorted(agent for agent in decisions if agent not in self._slot_of)
            slot_of = self._slot_of | dict(zip(newcomers, vacant, strict=True))
            self._slot_of = {agent: slot_of[agent] for agent in decisions}
            self._slot_of_row = np.array(list(self._slot_of.values()))
            self._row_of_slot = np.argsort(self._slot_of_row)
        self.decisions = decisions

    def _misfit(self, found: str) -> UsageError:
        return UsageError(
            f"The agents of {self.key} do not fit fixed slots: {counted(self.count, 'agent')} decided at "
            f"first, and {found}. For agents that decide at different steps, or come and go, use PettingZoo: "
            "unitylab.adapters.to_pettingzoo(env)."
        )
