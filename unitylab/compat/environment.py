"""`UnityEnvironment`: a build or the Editor."""

from __future__ import annotations

import atexit
import os
from collections.abc import Sequence
from pathlib import Path

from unitylab.compat._driver import BaseEnvAdapter, unsigned, upstream_errors
from unitylab.compat._player import PlainPlayer
from unitylab.compat.base_env import ActionTuple, BaseEnv, BehaviorSpec, DecisionSteps, TerminalSteps
from unitylab.compat.exception import UnityEnvironmentException, UnityWorkerInUseException
from unitylab.data.errors import whole_number
from unitylab.envs.jobs import run
from unitylab.unity.launcher import Launcher, with_log
from unitylab.unity.options import EDITOR_PORT, PlayerOptions
from unitylab.unity.port import PortError
from unitylab.wire.handshake import COMMUNICATION_VERSION
from unitylab.wire.side_channels import SideChannel

# Scripts often import the data types from here too.
__all__ = ["ActionTuple", "BaseEnv", "BehaviorSpec", "DecisionSteps", "TerminalSteps", "UnityEnvironment"]


class UnityEnvironment(BaseEnvAdapter):
    """Launches the build `file_name`, or with None waits for the Editor, and returns once it has connected.

    The player calls port `base_port + worker_id`. `no_graphics_monitor` makes every worker but 0 headless.
    `timeout_wait` is in seconds, for each answer.
    """

    API_VERSION = COMMUNICATION_VERSION
    DEFAULT_EDITOR_PORT = EDITOR_PORT
    BASE_ENVIRONMENT_PORT = 5005

    def __init__(
        self,
        file_name: str | os.PathLike[str] | None = None,
        worker_id: int = 0,
        base_port: int | None = None,
        seed: int = 0,
        no_graphics: bool = False,
        no_graphics_monitor: bool = False,
        timeout_wait: float = 60,
        additional_args: Sequence[str] | None = None,
        side_channels: Sequence[SideChannel] | None = None,
        log_folder: str | os.PathLike[str] | None = None,
        num_areas: int = 1,
    ) -> None:
        if file_name is None and worker_id != 0:
            raise UnityEnvironmentException(
                "The Editor is always worker 0. Leave worker_id out, or name a build."
            )
        if base_port is None:
            base_port = self.DEFAULT_EDITOR_PORT if file_name is None else self.BASE_ENVIRONMENT_PORT
        with upstream_errors():
            options = PlayerOptions(
                seed=unsigned(seed),
                args=additional_args or (),
                port=whole_number("base_port", base_port) + whole_number("worker_id", worker_id, 0),
                timeout=timeout_wait,
                side_channels=side_channels or (),
                areas=num_areas,
                notes=False,
            )
            args = list(options.args)
            if log_folder:
                args = with_log(args, Path(log_folder, f"Player-{worker_id}.log"))
            graphics = "none" if no_graphics or (no_graphics_monitor and worker_id != 0) else "auto"
            launcher = None if file_name is None else Launcher(file_name, graphics, args, None)
            self._player = PlainPlayer(launcher, options)
            try:
                run(self._player.connecting())
            except BaseException as error:
                self._player.close()
                if isinstance(error, PortError) and options.port in range(2**16):
                    raise UnityWorkerInUseException(worker_id) from error
                raise
        super().__init__(self._player, announced=lambda: self._player.announced)
        atexit.register(self._player.close)

    def close(self) -> None:
        atexit.unregister(self._player.close)
        super().close()
