"""Carries out Python's orders in a scene, as the class of this name does in Unity."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Sequence

from unitylab.cli.player.messages import RecordWriter, read_actions, read_parameter, read_time_scale
from unitylab.cli.player.noting import NoteWriter
from unitylab.data.actions import ActionTuple
from unitylab.data.samplers import Sampler, checked_config
from unitylab.data.steps import DecisionSteps
from unitylab.data.text import counted
from unitylab.envs.checks import legal_actions
from unitylab.scenes.scene import Scene
from unitylab.scenes.worlds import environment_for
from unitylab.wire import channels, handshake, notes
from unitylab.wire.actions import brain_parameters
from unitylab.wire.messages import Message, UnityMessage
from unitylab.wire.side_channels import split_frames

Log = Callable[[str], None]


class Academy:
    """It calls the environment's hooks directly: checks and bookkeeping are the Python side's job."""

    def __init__(
        self, scene: type[Scene], agents: int | None, seed: int, log: Log, has_companion: bool = True
    ) -> None:
        self._env = environment_for(scene, agents, seed)
        self._specs = dict(self._env.behaviors)
        self._writers = {key: RecordWriter(spec) for key, spec in self._specs.items()}
        self._deciding = {key: DecisionSteps.empty(spec) for key, spec in self._specs.items()}
        self._log_once = functools.cache(log)
        self._has_companion = has_companion
        self._notes: dict[str, NoteWriter] = {}
        self._started = self._real_time = False
        self._due = 0.0

    def __str__(self) -> str:
        return f"{self._env.name} ({counted(self._env.scene.agents, 'agent')})"

    def follow(self, order: Message) -> Message:
        """Apply one reply from Python, and return the next request."""
        self._configure(order.side_channel)  # first, so that parameters shape the reset that they come with
        request = UnityMessage()
        output = request.unity_output
        if order.command == handshake.RESET or not self._started:
            report = self._env.on_reset(None)
            self._due = time.monotonic()
            for notes_of_one in self._notes.values():
                notes_of_one.is_described = False
        else:
            report = self._env.on_step(
                {key: self._usable(key, order.agent_actions[key].value) for key in self._specs}
            )
            if self._real_time:
                self._wait_for_the_clock()
        for key, (deciding, ended) in report.items():
            if not self._started:
                brain = brain_parameters(key, self._specs[key].action_spec, is_training=True)
                output.rl_initialization_output.brain_parameters.append(brain)
            self._deciding[key], writer = deciding, self._notes.get(key)
            noted = [*writer.write(ended), *writer.write(deciding)] if writer else []
            self._writers[key].write(deciding, ended, output.rl_output.agentInfos[key], noted)
        self._started = True
        return request

    def _configure(self, frames: bytes) -> None:
        for channel, body in split_frames(frames):
            if channel == channels.ENGINE and (time_scale := read_time_scale(body)) is not None:
                self._real_time = time_scale <= 1  # Unity goes no slower either
            elif channel == channels.PARAMETERS:
                name, value = read_parameter(body)
                if name in (notes.ASKING, notes.WATCHING):
                    self._follow_companion(name, value)
                elif name in self._env.parameters:
                    self._env.on_parameters(checked_config({name: value}))
                else:
                    self._log_once(f"Ignored the parameter {name!r}, which {self._env.name} does not have.")
            elif channel != channels.ENGINE:
                self._log_once(f"Ignored messages on the side channel {channel}.")

    def _follow_companion(self, name: str, value: float | Sampler) -> None:
        if name == notes.ASKING and self._has_companion and not self._started:
            self._notes = {key: NoteWriter(self._env, key) for key in self._specs}
        elif name == notes.WATCHING and isinstance(value, float):
            for writer in self._notes.values():
                writer.watched = value

    def _usable(self, key: str, sent: Sequence[Message]) -> ActionTuple:
        spec, deciding = self._specs[key].action_spec, self._deciding[key]
        return legal_actions(spec, deciding, read_actions(sent, spec, len(deciding)), self._log_once)

    def _wait_for_the_clock(self) -> None:
        """Keep a steady beat, but never rush to make up for a pause."""
        now = time.monotonic()
        self._due = max(self._due + self._env.seconds_per_step, now)
        time.sleep(self._due - now)
