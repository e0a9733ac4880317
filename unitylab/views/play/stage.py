"""One agent, shown smoothly in real time. Watching and playing both use it."""

from __future__ import annotations

import time

import numpy as np

from unitylab.data.agents import Agent, Agents
from unitylab.data.canvas import Canvas
from unitylab.data.columns import Array
from unitylab.data.frames import Frames
from unitylab.data.labels import labelled
from unitylab.envs.environment import Environment, stepper_of
from unitylab.views.toolkit import parts, sensors
from unitylab.views.toolkit.markup import Html, facts, muted, number, stack, tag


class Stage:
    """A scene decides some ten times a second, so the pictures in between are blended from its state."""

    def __init__(self, env: Environment, behavior: str) -> None:
        self._env, self._behavior, self._tracker = env, behavior, stepper_of(env).trackers[behavior]
        self.agent: Agent | None = None
        self._before: Frames | None = None
        self._now: Frames | None = None
        self._since = 0.0

    def follow(self, agent_id: int | None) -> None:
        """Call after each step. An agent that is not there gives way to the first that is."""
        columns = self._tracker.agents()
        ids = columns.agent_id
        if len(ids):
            earlier, agent = self.agent, Agents([columns])[int(np.argmax(ids == agent_id))]
            if agent != earlier:
                goes_on = earlier is not None and (earlier.agent_id, earlier.step + 1) == (
                    agent.agent_id,
                    agent.step,
                )
                self._before, self._now = (
                    self._now if goes_on else None,
                    self._tracker.latest_frame(agent.agent_id),
                )
                self.agent, self._since = agent, time.monotonic()
            self._env.on_watch(self._behavior, agent.agent_id)

    def picture(self) -> Canvas | None:
        painter, period = self._env.painter(self._behavior), self._env.seconds_per_step
        if painter is None or self._now is None:
            return None
        share = min(1.0, (time.monotonic() - self._since) / period) if period else 1.0
        before = self._before.snapshot if self._before and share < 1 else self._now.snapshot
        return painter(
            {name: _blend(before[name][0], now[0], share) for name, now in self._now.snapshot.items()}
        )

    def scene(self) -> Html:
        """Without a picture, what the agent observes."""
        picture = self.picture()
        if picture is not None or self._now is None:
            return parts.picture(picture)
        described = labelled(self._tracker.spec).observation_specs
        readings = (sensors.sensor(spec, self._now.sensors[i][0], i) for i, spec in enumerate(described))
        return stack(
            muted("The game's own window shows the scene. This is what the agent observes:"), *readings
        )

    def figures(self) -> Html:
        if self.agent is None:
            return tag("p.ul-muted", "Waiting for an agent.")
        agent = self.agent
        shown = {"agent": agent.agent_id, "episode": agent.episode, "step": agent.step}
        return facts(
            {
                **shown,
                "return so far": number(agent.return_so_far, 2),
                "last return": number(agent.last_return, 2),
            }
        )


def _blend(before: Array, now: Array, share: float) -> Array:
    return before + (now - before) * share if now.dtype.kind == "f" else now
