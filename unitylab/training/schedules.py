"""Settings that change as training goes on."""

from __future__ import annotations

from dataclasses import dataclass

from unitylab.data.columns import Array

_FEW_ENDINGS = 0.005  # per transition; rates below this are mostly chance


def scheduled(schedule: str, start: float, end: float, progress: float) -> float:
    """A setting's value when `progress`, from 0 to 1, of `max_steps` has passed."""
    return end + (start - end) * max(0.0, 1 - progress) if schedule == "linear" else start


@dataclass
class Settling:
    """The "adaptive" schedule: a factor on the learning rate and the policy loss.

    It falls as episodes stop ending. A policy that has learned to survive no longer meets the starts and
    near misses that taught it. Its advantages are then mostly the critic's errors, and at full strength it
    would follow those back over the edge.
    """

    factor: float = 1.0
    highest_rate: float = 0.0

    def follow(self, terminated: Array, rewards: Array, schedule: str) -> None:
        rate = float(terminated.mean()) + _FEW_ENDINGS
        self.highest_rate = max(self.highest_rate, rate)
        # Where steps cost, fewer endings mean only that mishaps are avoided, and the goal is yet to find.
        survival_pays = rewards[~terminated].sum() > 0
        self.factor = max(0.1, rate / self.highest_rate) if schedule == "adaptive" and survival_pays else 1.0

    def state_dict(self) -> dict[str, float]:
        return {"highest_rate": self.highest_rate}

    def load_state_dict(self, state: dict[str, float]) -> None:
        self.highest_rate = state["highest_rate"]
