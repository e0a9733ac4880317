"""Runs copies of a Gymnasium task as an `Environment`, one for each agent."""

from __future__ import annotations

import contextlib
import functools
import textwrap
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from unitylab.data.actions import ActionTuple
from unitylab.data.canvas import Canvas, Painter
from unitylab.data.columns import Array
from unitylab.data.errors import (
    MissingExtraError,
    SimulationError,
    UnknownNameError,
    UsageError,
    warn,
    whole_number,
)
from unitylab.data.extras import import_extra
from unitylab.data.frames import as_stored
from unitylab.data.specs import ActionSpec, BehaviorSpec, ObservationSpec, split_branches
from unitylab.data.steps import DecisionSteps, TerminalSteps
from unitylab.envs.environment import Environment
from unitylab.envs.ledger import Report

gymnasium = import_extra("gymnasium", "Opening a Gymnasium task")
spaces = gymnasium.spaces

DEFAULT_AGENTS, MOST_AGENTS = 8, 4096
MOST_STEPS_DRAWN = 30_000  # of an episode, so that an endless one does not fill the memory
_USUAL_FPS = 30
_UNBOUNDED = 1e30  # tasks also write "no bound" as the largest float
_MOST_CHANNELS = 4
_MOST_TILES = 1500

Reader = Callable[[Sequence[Any]], Array]  # from the agents' observations to one sensor's batch


class GymEnvironment(Environment):
    """Every agent decides at every step. One whose episode ends restarts within that same step."""

    def __init__(self, task_id: str, agents: int | None, seed: int, options: Mapping[str, Any]) -> None:
        super().__init__(task_id.rpartition(":")[2], seed=seed)
        self._tasks: list[Any] = []
        self._camera = Camera(task_id, dict(options))
        count = DEFAULT_AGENTS if agents is None else whole_number("agents", agents)
        if count > MOST_AGENTS:
            raise UsageError(f"A Gymnasium task runs with at most {MOST_AGENTS:,} agents, not {count:,}.")
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            task = self._add_task(task_id, options)
            sensors, self._readers = zip(*_sensors(task.observation_space), strict=True)
            self._actions, self._to_task_actions = _actions(task.action_space)
            for _ in range(count - 1):
                self._add_task(task_id, options)
            self.seconds_per_step = 1 / (task.metadata.get("render_fps") or _USUAL_FPS)
            self._renders = "rgb_array" in task.metadata.get("render_modes", ())
            self._key, self._ids = f"{self.name}?team=0", np.arange(count, dtype=np.int32)
            self._scripts = np.empty(count, object)
            self._seed(int(seed))
            spec = BehaviorSpec(sensors, self._actions)
            self._nobody_ended = TerminalSteps.empty(spec)
            self.add_behavior(self._key, spec)
            self.reset()
            on_failure.pop_all()

    def on_reset(self, seed: int | None) -> Report:
        if seed is not None:
            self._seed(seed)
        seen, infos = zip(*map(self._restart, range(len(self._ids))), strict=True)
        return {self._key: (self._decisions(seen, np.zeros(len(self._ids)), infos), self._nobody_ended)}

    def on_step(self, actions: Mapping[str, ActionTuple]) -> Report:
        chosen = self._to_task_actions(actions[self._key])
        outcomes = []
        for task, script, action in zip(self._tasks, self._scripts, chosen, strict=True):
            script.add(action)
            outcomes.append(task.step(action))
        seen, rewards, finished, cut_off, infos = map(list, zip(*outcomes, strict=True))
        reward = np.array([np.asarray(each).item() for each in rewards], np.float32)
        terminated = np.array(finished, bool)
        ended = (terminated | np.array(cut_off, bool)).nonzero()[0]
        terminals = self._nobody_ended
        if len(ended):
            last = [seen[agent] for agent in ended]
            terminals = TerminalSteps(self._read(last), reward[ended], ~terminated[ended], ended)
            terminals.snapshot = self._snapshot(ended, terminals.raw_obs)
            reward[ended] = 0  # that reward belongs to the episode that ended
            for agent in ended:
                seen[agent], infos[agent] = self._restart(agent)
        return {self._key: (self._decisions(seen, reward, infos), terminals)}

    def on_close(self) -> None:
        with contextlib.ExitStack() as closing:
            for task in (*self._tasks, self._camera):
                closing.callback(task.close)

    def painter(self, behavior: str) -> Painter | None:
        return self._camera if self._renders else None

    def _add_task(self, task_id: str, options: Mapping[str, Any]) -> Any:
        self._tasks.append(_make(task_id, options))
        return self._tasks[-1]

    def _seed(self, seed: int) -> None:
        """A stream for each agent, so that its episodes do not depend on the others'."""
        self._streams = list(map(np.random.default_rng, np.random.SeedSequence(seed).spawn(len(self._ids))))

    def _restart(self, agent: int) -> Any:
        script = self._scripts[agent] = Script(int(self._streams[agent].integers(2**31)))
        return self._tasks[agent].reset(seed=script.seed)

    def _read(self, seen: Sequence[Any]) -> list[Array]:
        return [read(seen) for read in self._readers]

    def _decisions(self, seen: Sequence[Any], reward: Array, infos: Sequence[Any]) -> DecisionSteps:
        decisions = DecisionSteps(self._read(seen), reward, self._ids.copy(), self._masks(infos))
        decisions.snapshot = self._snapshot(self._ids, decisions.raw_obs)
        return decisions

    def _masks(self, infos: Sequence[Any]) -> list[Array] | None:
        """Gymnasium marks what is allowed, and we mark what is forbidden."""
        given = [(agent, info["action_mask"]) for agent, info in enumerate(infos) if "action_mask" in info]
        if not (given and self._actions.discrete_size):
            return None
        forbidden = np.zeros((len(infos), sum(self._actions.discrete_branches)), bool)
        for agent, mask in given:
            allowed = np.concatenate(mask, axis=None) if isinstance(mask, tuple | list) else np.ravel(mask)
            if len(allowed) != forbidden.shape[1]:
                raise SimulationError(
                    f'{self.name} gave info["action_mask"] {len(allowed)} values. It needs one for each of '
                    f"the {forbidden.shape[1]} options, 1 where allowed."
                )
            forbidden[agent] = allowed == 0
        return split_branches(self._actions, forbidden)

    def _snapshot(self, agents: Array, sensors: list[Array]) -> dict[str, Array]:
        if not self._renders:
            return {}
        scripts = self._scripts[agents]
        steps = np.array([script.steps for script in scripts])
        return {"script": scripts[:, None], "step": steps, "checksum": _checksums(sensors[0])}


def _make(task_id: str, options: Mapping[str, Any]) -> Any:
    if task_id.startswith("ALE/") and task_id not in gymnasium.registry:
        import_extra("ale_py", "An Atari game")  # importing it registers the games
    try:
        return gymnasium.make(task_id, **options)
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        raise MissingExtraError(f"{task_id} needs a package that is missing: {error}") from error
    except gymnasium.error.Error as error:
        raise UnknownNameError(
            f"Gymnasium cannot make {task_id!r}: {error} gymnasium.pprint_registry() lists its tasks. "
            'For one from another package, name the package too: "gymnasium:package:Task-v0".'
        ) from None
    except TypeError as error:
        if not options:
            raise
        raise UsageError(f"{task_id} does not take the options {', '.join(options)}: {error}") from error


def _sensors(space: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[ObservationSpec, Reader]]:
    """A sensor for each part of an observation space. `path` leads to `space` from the outermost one."""
    name = ".".join(map(str, path)) or "observation"

    def parts(seen: Sequence[Any]) -> Sequence[Any]:
        for key in path:
            seen = [whole[key] for whole in seen]
        return seen

    if isinstance(space, spaces.Dict | spaces.Tuple) and len(space):
        for key in space.keys() if isinstance(space, spaces.Dict) else range(len(space)):
            yield from _sensors(space[key], (*path, key))
    elif isinstance(space, spaces.Box):
        kind, shape = np.uint8 if space.dtype == np.uint8 else np.float32, space.shape
        if len(shape) == 3 and shape[2] <= _MOST_CHANNELS:
            sensor = ObservationSpec((shape[2], *shape[:2]), name=name)
            yield sensor, lambda seen: np.array(parts(seen), kind).transpose(0, 3, 1, 2).copy()
            return
        if len(shape) == 2 and kind is np.uint8 and (space.high == 255).all():  # a grey picture
            shape = (1, *shape)
        elif not (len(shape) == 3 and shape[0] <= _MOST_CHANNELS):
            shape = (spaces.flatdim(space),)
        yield (
            ObservationSpec(shape, name=name),
            lambda seen: np.array(parts(seen), kind).reshape(len(seen), *shape),
        )
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        sensor = ObservationSpec((spaces.flatdim(space),), name=name)
        yield sensor, lambda seen: np.array([spaces.flatten(space, one) for one in parts(seen)], np.float32)
    else:
        raise UsageError(
            f"The task observes {space} as {name!r}, which is no array of a fixed size. Register a version "
            "that leaves it out or converts it, with gymnasium.wrappers.FilterObservation for example."
        )


def _actions(space: Any) -> tuple[ActionSpec, Callable[[ActionTuple], Sequence[Any]]]:
    """Our spec for an action space, and a function from our actions to one of the task's for each agent."""
    if isinstance(space, spaces.Discrete):
        return ActionSpec(0, (int(space.n),)), lambda ours: (ours.discrete[:, 0] + int(space.start)).tolist()

    def shaped(values: Array) -> list[Array]:
        return [row.reshape(space.shape) for row in values.astype(space.dtype)]

    if isinstance(space, spaces.MultiDiscrete):
        spec = ActionSpec(0, tuple(space.nvec.ravel()))
        return spec, lambda ours: shaped(ours.discrete + space.start.ravel())
    if isinstance(space, spaces.MultiBinary):
        return ActionSpec(0, (2,) * spaces.flatdim(space)), lambda ours: shaped(ours.discrete)
    if not isinstance(space, spaces.Box):
        raise UsageError(
            f"The task acts in {space}. Register a version whose actions are a Box, Discrete or "
            "MultiDiscrete, with gymnasium.wrappers.TransformAction for example."
        )
    low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
    no_low, no_high = low < -_UNBOUNDED, high > _UNBOUNDED
    if no_low.any() or no_high.any():
        low = np.where(no_low, np.where(no_high, -1, high - 2), low)
        high = np.where(no_high, low + 2, high)
        warn(
            f"The task's actions are unbounded ({space}), and ours run from -1 to 1, so they reach only "
            f"from {low} to {high}. For another range, register a version with finite bounds."
        )
    whole = space.dtype.kind != "f"
    middle, reach = (low + high) / 2, (high - low + whole) / 2  # each whole number gets an equal share

    def rescaled(ours: ActionTuple) -> list[Array]:
        values = middle + ours.continuous * reach
        return shaped((values.round() if whole else values).clip(low, high))

    return ActionSpec(len(low)), rescaled


@dataclass(eq=False)
class Script:
    """What it takes to play an episode again."""

    seed: int
    actions: list[Any] = field(default_factory=list)
    steps: int = 0

    def add(self, action: Any) -> None:
        self.steps += 1
        if self.steps <= MOST_STEPS_DRAWN:
            self.actions.append(action if isinstance(action, int) else action.copy())  # tasks may change it


class Camera:
    """Draws a moment by playing its episode again in a spare copy, so only what is looked at is rendered."""

    def __init__(self, task_id: str, options: dict[str, Any]) -> None:
        self._task_id, self._options = task_id, options
        self._spare: Any = None
        self._script: Script | None = None
        self._step, self._seen = 0, None
        self._draw = functools.lru_cache(maxsize=32)(self._draw_afresh)

    def __reduce__(self) -> tuple[Any, ...]:
        return Camera, (self._task_id, self._options)

    def __call__(self, state: Mapping[str, Any]) -> Canvas:
        return self._draw(state["script"][0], int(state["step"]), int(state["checksum"]))

    def close(self) -> None:
        spare, self._spare, self._script = self._spare, None, None
        if spare is not None:
            spare.close()

    def _draw_afresh(self, script: Script, step: int, checksum: int) -> Canvas:
        if step > MOST_STEPS_DRAWN:
            return _notice(f"Only the first {MOST_STEPS_DRAWN:,} steps of an episode are drawn.")
        try:
            self._play(script, step)
            _, read = next(_sensors(self._spare.observation_space))
            if _checksums(as_stored(read([self._seen])))[0] != checksum:
                return _notice("No picture: the task does not repeat itself from the same seed and actions.")
            return _mosaic(self._spare.render())
        except Exception as error:  # most often pygame is missing, which must not stop a view
            return _notice(f"No picture: {error}")

    def _play(self, script: Script, step: int) -> None:
        if self._spare is None:
            self._spare = _make(self._task_id, {**self._options, "render_mode": "rgb_array"})
        earlier, self._script = self._script, None  # until the spare has got there
        if script is not earlier or step < self._step:
            self._step, self._seen = 0, self._spare.reset(seed=script.seed)[0]
        for action in script.actions[self._step : step]:
            self._seen = self._spare.step(action if isinstance(action, int) else action.copy())[0]
        self._script, self._step = script, step


def _checksums(sensor: Array) -> Array:
    """One for each agent, to tell whether an episode that is played again takes the same course."""
    return np.array([zlib.crc32(row.tobytes()) for row in sensor])


def _notice(text: str) -> Canvas:
    canvas, lines = Canvas(), textwrap.wrap(text, 40, max_lines=6)
    canvas.view(-13, 13, -1.5 * len(lines) - 0.5, 2)
    for number, line in enumerate(lines):
        canvas.text(0, -1.5 * number, line, height=1)
    return canvas


def _mosaic(frame: Array) -> Canvas:
    """A frame as rectangles of one colour each, at the finest resolution that needs few enough."""
    image = Image.fromarray(np.asarray(frame, np.uint8)).convert("RGB")
    for side in (640, 320, 160, 80, 36):
        small = image.copy()
        small.thumbnail((side, side), Image.Resampling.NEAREST)
        small = small.quantize(32, Image.Quantize.FASTOCTREE)
        pixels = np.asarray(small)
        ground = np.bincount(pixels.ravel()).argmax()
        # A run of one colour in a row is a tile, and rows that repeat the one above make it taller.
        tops = np.flatnonzero(np.r_[True, (pixels[1:] != pixels[:-1]).any(axis=1)])
        rows = pixels[tops]
        starts = np.flatnonzero(np.c_[np.ones(len(rows), bool), rows[:, 1:] != rows[:, :-1]])
        shown = rows.flat[starts] != ground
        if shown.sum() <= _MOST_TILES:
            break
    palette = bytes(small.getpalette() or ())
    colors = ["#" + palette[at : at + 3].hex() for at in range(0, len(palette), 3)]
    canvas, heights = Canvas(), np.diff(tops, append=small.height)
    canvas.view(0, small.width, -small.height, 0, colors[ground])
    for start, width in zip(starts[shown], np.diff(starts, append=rows.size)[shown], strict=True):
        row, left = divmod(start, small.width)
        # Tiles overlap those drawn after them, or the background would show through the seams.
        right, top, bottom = left + width + 0.5, -tops[row], -tops[row] - heights[row] - side / 400
        canvas.polygon([(left, top), (right, top), (right, bottom), (left, bottom)], colors[rows[row, left]])
    return canvas
