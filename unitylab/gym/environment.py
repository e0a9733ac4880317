"""Runs copies of a Gymnasium task as an `Environment`, one for each agent."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.canvas import Painter
from unitylab.data.columns import Array
from unitylab.data.errors import SimulationError, UsageError, whole_number
from unitylab.data.labels import Labels
from unitylab.data.specs import BehaviorSpec, split_branches
from unitylab.data.steps import DecisionSteps, TerminalSteps
from unitylab.envs.agent_tracker import Report
from unitylab.envs.environment import Environment, stepper_of
from unitylab.gym.pictures import Camera, Script, checksums
from unitylab.gym.tasks import actions_of, make_task, sensors_of

DEFAULT_AGENTS, MOST_AGENTS = 8, 4096
_USUAL_FPS = 30


class GymEnvironment(Environment):
    """Every agent decides at every step. One whose episode ends restarts within that same step."""

    def __init__(
        self, task_id: str, agents: int | None, seed: int, options: Mapping[str, Any], labels: Labels | None
    ) -> None:
        super().__init__(task_id.rpartition(":")[2], seed=seed)
        self._tasks: list[Any] = []
        self._camera = Camera(task_id, dict(options))
        count = DEFAULT_AGENTS if agents is None else whole_number("agents", agents)
        if count > MOST_AGENTS:
            raise UsageError(f"A Gymnasium task runs with at most {MOST_AGENTS:,} agents, not {count:,}.")
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            task = self._add_task(task_id, options)
            sensors, self._readers = zip(*sensors_of(task.observation_space), strict=True)
            self._actions, self._to_task_actions = actions_of(task.action_space)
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
            stepper_of(self).labelling.replace(labels)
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

    def step_limit_of(self, behavior: str) -> int | None:
        return getattr(self._tasks[0].spec, "max_episode_steps", None)

    def painter(self, behavior: str) -> Painter | None:
        return self._camera if self._renders else None

    def _add_task(self, task_id: str, options: Mapping[str, Any]) -> Any:
        self._tasks.append(make_task(task_id, options))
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
        return {"script": scripts[:, None], "step": steps, "checksum": checksums(sensors[0])}
