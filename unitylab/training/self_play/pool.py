"""A model's earlier policies, and their ratings."""

from __future__ import annotations

import copy
from typing import Any

from unitylab.data.summary import Summary
from unitylab.training.model import Model
from unitylab.training.settings import Count, Fraction, Settings

ELO_STEP = 2.0  # the most that a game moves a rating. Thousands are played, so it can be small


class SelfPlay(Settings):
    """For `self_play=`, with ML-Agents' names. Steps are agent steps.

    A snapshot joins the pool every `save_steps`, which keeps the last `window`. Every `swap_steps` of its
    opponents' steps, new games get another: the latest policy with `play_against_latest_model_ratio`, and
    otherwise any of the pool. The learning team changes every `team_change`, by default five saves.
    """

    save_steps: Count = 20_000
    team_change: Count | None = None
    swap_steps: Count = 2000
    window: Count = 10
    play_against_latest_model_ratio: Fraction = 0.5
    initial_elo: float = 1200.0

    @property
    def turn_steps(self) -> int:
        return self.team_change or 5 * self.save_steps


class Snapshot(Model):
    """A policy as it was at `steps`. It plays, predicts and exports as a model does, but never learns."""

    def __init__(self, model: Any, steps: int, elo: float) -> None:
        super().__init__(model.spec, model.behavior, model.network, model.device, model.seed)
        self.actor, self.steps, self.elo = copy.deepcopy(model.actor).eval().requires_grad_(False), steps, elo
        self.actor.zero_grad()

    def __deepcopy__(self, memo: object) -> Snapshot:
        """A fork rates it apart, but need not hold its weights twice."""
        return copy.copy(self)

    def summary(self) -> Summary:
        return Summary(
            f"Snapshot of {self.behavior}", {"at step": f"{self.steps:,}", "elo": f"{self.elo:,.0f}"}
        )


class Pool:
    def __init__(self, model: Any, settings: SelfPlay) -> None:
        self._model, self.settings = model, settings
        self.snapshots: list[Snapshot] = []  # oldest first
        self.elo = settings.initial_elo  # the latest policy's
        self.steps_as_opponent = 0

    def keep_up(self) -> None:
        """Take a snapshot, if one is due. The first is the policy that has learned nothing."""
        model, every = self._model, self.settings.save_steps
        if not self.snapshots or model.steps // every > self.snapshots[-1].steps // every:
            self.snapshots = [*self.snapshots, Snapshot(model, model.steps, self.elo)][
                -self.settings.window :
            ]

    def state_dict(self) -> dict[str, Any]:
        snapshots = [
            {"steps": one.steps, "elo": one.elo, "actor": one.actor.state_dict()} for one in self.snapshots
        ]
        return {"elo": self.elo, "steps_as_opponent": self.steps_as_opponent, "snapshots": snapshots}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.elo, self.steps_as_opponent, self.snapshots = (
            float(state["elo"]),
            int(state["steps_as_opponent"]),
            [],
        )
        for saved in state["snapshots"][-self.settings.window :]:
            self.snapshots.append(Snapshot(self._model, int(saved["steps"]), float(saved["elo"])))
            self.snapshots[-1].actor.load_state_dict(saved["actor"])


def rate(first: Pool | Snapshot, second: Pool | Snapshot, score: float) -> None:
    """After one game, in which the first scored 1, 0.5 or 0."""
    change = ELO_STEP * (score - 1 / (1 + 10 ** ((second.elo - first.elo) / 400)))
    first.elo, second.elo = first.elo + change, second.elo - change
