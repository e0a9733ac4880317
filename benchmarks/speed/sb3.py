"""Stable-Baselines3's PPO on one of our scenes."""

import time
import warnings
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import unitylab as ul
from benchmarks.speed.meter import Lap, Meter
from unitylab.adapters.sb3 import SB3Adapter
from unitylab.data.actions import ActionTuple
from unitylab.scenes.scene import Scene


class Unchecked(SB3Adapter):
    """`to_sb3`'s spaces over a bare scene. Its checks and bookkeeping would cost the peer more than 5%.

    It serves scenes with one sensor, continuous actions and no masks.
    """

    def __init__(self, scene: type[Scene], agents: int) -> None:
        with ul.open(scene, agents=agents) as env:
            super().__init__(env, None)
        self._scene: Any = scene(agents, 0)

    def reset(self) -> Any:
        return self._restart(np.arange(self.num_envs))

    def step_wait(self) -> Any:
        scene = self._scene
        terms, terminated = scene.step(ActionTuple(self._actions))
        reward = sum(terms.values(), np.zeros(self.num_envs)).astype(np.float32)
        scene.episode_step += 1
        over = terminated | (scene.episode_step >= scene.max_steps)
        seen, ended = self._observe(), over.nonzero()[0]
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for row in ended.tolist():
            infos[row] = {"terminal_observation": seen[row], "TimeLimit.truncated": not terminated[row]}
        return self._restart(ended) if len(ended) else seen, reward, over, infos

    def _restart(self, agents: Any) -> Any:
        self._scene.episode_step[agents] = 0
        self._scene.reset(agents)
        return self._observe()

    def _observe(self) -> Any:
        (sensor,) = self._scene.observe()
        return np.array(sensor, np.float32)


class StableBaselines:
    """Its PPO with the sizes and settings of one of our models, on the thread count that suits it best."""

    def __init__(self, scene: str, agents: int, like: Any, least_steps: int = 1) -> None:
        self._meter, self._least_steps = Meter(), least_steps
        adapter: Any = Unchecked(self._meter.scene(scene), agents)
        adapter.step_wait = self._meter.adapter(adapter.step_wait)
        settings, layers = like.hyperparameters, [like.network.hidden_units] * like.network.num_layers
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You have specified a mini-batch size")  # the last is short
            self._model = PPO(
                "MlpPolicy",
                VecNormalize(adapter, norm_reward=False),
                learning_rate=settings.learning_rate,
                n_steps=settings.buffer_size // agents,
                batch_size=settings.batch_size,
                n_epochs=settings.num_epoch,
                gae_lambda=settings.lambd,
                clip_range=settings.epsilon,
                ent_coef=settings.beta,
                policy_kwargs={"net_arch": {"pi": layers, "vf": layers}, "activation_fn": torch.nn.SiLU},
                seed=0,
                device="cpu",
            )
        self.threads = 1
        self.lap()  # so that neither thread count is tried cold
        self.threads = max({1, torch.get_num_threads()}, key=self._speed_on)

    def lap(self) -> Lap:
        usual, before = torch.get_num_threads(), self._model.num_timesteps
        torch.set_num_threads(self.threads)
        self._meter.take()
        started = time.perf_counter()
        self._model.learn(self._least_steps, reset_num_timesteps=False)
        lap = Lap(self._model.num_timesteps - before, time.perf_counter() - started, self._meter.take())
        torch.set_num_threads(usual)
        return lap

    def _speed_on(self, threads: int) -> float:
        self.threads = threads
        return self.lap().speed
