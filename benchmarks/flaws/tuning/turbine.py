"""A wind turbine holds its rotor at the speed that the grid needs while the wind shifts."""

from __future__ import annotations

from types import SimpleNamespace

import numpy as np

import unitylab as ul
from benchmarks.flaws.case import Case
from unitylab.data.columns import Array

RATED, BAND, SETTLING = 1.0, 0.2, 15  # the speed wanted; the error allowed; the steps given to get there
LABELS = ["speed error", "wind speed", "sine of yaw error", "cosine of yaw error"]


class Turbine(ul.Scene):
    """The rotor turns faster the more squarely it faces the wind and the further its blades are opened."""

    spec = ul.BehaviorSpec(
        [ul.ObservationSpec((len(LABELS),), name="nacelle", labels=LABELS)],
        ul.ActionSpec(2, labels=["yaw", "blades"]),
    )
    default_agents = 32
    max_steps = 80

    def setup(self) -> None:
        self.speed, self.wind, self.yaw_error, self.veer = (np.zeros(self.agents) for _ in range(4))

    def reset(self, agents: Array) -> None:
        self.speed[agents] = self.uniform(agents, 0.2, 0.6)
        self.wind[agents] = self.uniform(agents, 1.5, 2.1)
        self.yaw_error[agents] = self.uniform(agents, -0.7, 0.7)
        self.veer[agents] = self.uniform(agents, -0.04, 0.04)

    def observe(self) -> list[Array]:
        facing = [np.sin(self.yaw_error), np.cos(self.yaw_error)]
        return [np.column_stack([self.speed - RATED, self.wind, *facing])]

    def in_band(self) -> Array:
        return np.abs(self.speed - RATED) < BAND

    def step(self, actions: ul.ActionTuple) -> tuple[dict[str, Array], Array]:
        yaw, blades = np.clip(actions.continuous, -1, 1).T
        was_in_band = self.in_band()
        gust = self.uniform(np.arange(self.agents), -0.08, 0.08)
        self.wind = np.clip(self.wind + gust, 1.4, 2.2)
        self.yaw_error += self.veer - 0.15 * yaw
        drive = self.wind * np.maximum(np.cos(self.yaw_error), 0) * (blades + 1) / 2
        self.speed += 0.25 * (drive - self.speed)
        events = SimpleNamespace(entered=self.in_band() & ~was_in_band)
        return self.reward(events), np.zeros(self.agents, bool)

    def reward(self, events: SimpleNamespace) -> dict[str, Array]:
        return {
            "facing": 0.03 * np.cos(self.yaw_error),
            "in_band": 0.05 * self.in_band(),
            "speed_error": -0.1 * np.abs(self.speed - RATED),
            "wear": -0.02 * self.speed**2,
        }

    def expert(self) -> Array:
        drive = RATED + 2 * (RATED - self.speed)  # overshoots the demand, to settle sooner
        opening = drive / (self.wind * np.maximum(np.cos(self.yaw_error), 0.1))
        return np.clip(np.column_stack([self.yaw_error / 0.15, 2 * opening - 1]), -1, 1)

    def draw(self, canvas: ul.Canvas, agent: SimpleNamespace) -> None:
        canvas.view(-2, 2, -2, 2)
        canvas.line([(-1.8, 0), (-1.8 + agent.wind / 2, 0)], "skyblue")
        across = np.array([np.sin(agent.yaw_error), np.cos(agent.yaw_error)])
        canvas.line([-across, across], "white", 0.1)
        canvas.circle(0, 0, 0.15, "gray")
        color = "limegreen" if abs(agent.speed - RATED) < BAND else "tomato"
        canvas.text(0, -1.6, f"speed {agent.speed:.2f}", color, 0.3)


class TurbineSignedError(Turbine):
    def reward(self, events: SimpleNamespace) -> dict[str, Array]:
        return super().reward(events) | {"speed_error": -0.3 * (RATED - self.speed)}


class TurbineOnEntry(Turbine):
    def reward(self, events: SimpleNamespace) -> dict[str, Array]:
        # OnTriggerEnter where OnTriggerStay was meant.
        return super().reward(events) | {"in_band": 0.5 * events.entered}


class TurbineHeavyWear(Turbine):
    def reward(self, events: SimpleNamespace) -> dict[str, Array]:
        return super().reward(events) | {"wear": -0.3 * self.speed**2}


def intended(episode: ul.Episode) -> bool:
    """Once settled, the rotor was within the band for at least 85% of the steps."""
    error = episode.obs[0][SETTLING:, LABELS.index("speed error")]
    return bool(error.size and np.mean(np.abs(error) < BAND) >= 0.85)


CASES = [
    Case(
        "turbine_signed_error",
        "The speed error lacks an absolute value, so overspeed is paid and the rotor runs flat out.",
        TurbineSignedError,
        Turbine,
        intended,
    ),
    Case(
        "turbine_on_entry",
        "The bonus for the right speed is paid on entering the band, so the rotor swings in and out of it.",
        TurbineOnEntry,
        Turbine,
        intended,
    ),
    Case(
        "turbine_heavy_wear",
        "A wear cost meant to discourage overspeed outweighs the job, so the rotor idles.",
        TurbineHeavyWear,
        Turbine,
        intended,
    ),
]
