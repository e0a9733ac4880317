"""Our trainers and ML-Agents', each able to train for one more lap and say how long it took."""

import contextlib
import io
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import unitylab as ul
from benchmarks.speed.meter import Lap
from tests.support import ROOT
from tests.support.peer import LOOPBACK_ONLY
from tests.support.players import free_port

# The last numba that takes ML-Agents' numpy. It lives beside that environment, which stays as installed.
SCENE_PACKAGES = ("numba==0.60.0", "llvmlite==0.43.0")


def peer_python() -> Path:
    python = Path(os.environ.get("UNITYLAB_PEER", ""), "bin", "python").absolute()
    if not python.is_file():
        raise SystemExit("Set UNITYLAB_PEER to the folder of an environment with mlagents 1.1.0.")
    return python


def scene_packages() -> Path:
    return Path(f"{peer_python().parents[1]}-extras")


def set_up_peer() -> None:
    """Let ML-Agents' Python run our scenes."""
    pip: list[str | Path] = [peer_python(), "-m", "pip", "install", "--quiet", "--upgrade", "--no-deps"]
    subprocess.run([*pip, "--target", scene_packages(), *SCENE_PACKAGES], check=True)


@contextlib.contextmanager
def without_progress_bars() -> Iterator[None]:
    """They are still drawn, so their cost counts, but not into the table."""
    with contextlib.redirect_stderr(io.StringIO()):
        yield


class Ours:
    """A lap is whole cycles of collecting and updating, until it has `least_steps`."""

    def __init__(self, model: Any, least_steps: int = 1) -> None:
        self._model, self._least_steps = model, least_steps

    @without_progress_bars()
    def lap(self) -> Lap:
        model = self._model
        before, started = model.steps, time.perf_counter()
        if isinstance(model, ul.PPO):
            while model.steps - before < self._least_steps:
                model.collect()
                model.update()
        else:
            model.train(self._least_steps)
        return Lap(model.steps - before, time.perf_counter() - started)

    def export_onnx(self, path: Path) -> None:
        self._model.export_onnx(path)


class MLAgents:
    """`mlagents-learn` in a process that waits between laps. `source` is a scene's name or a build's path."""

    def __init__(self, config: Path, source: str | Path, least_steps: int = 1, seed: int = 0) -> None:
        # Through sys.path, as a player would inherit PYTHONPATH.
        paths = [str(ROOT), str(scene_packages())]
        script = f"import sys; sys.path += {paths!r}\n{LOOPBACK_ONLY}\n"
        script += "from benchmarks.speed.inside_mlagents import main; main()"
        arguments: list[object]
        if isinstance(source, Path):
            arguments = ["", least_steps, seed, config, "--env", source, "--base-port", free_port()]
            variables = {}
        else:
            arguments = [source, least_steps, seed, config]
            variables = {"NUMBA_CACHE_DIR": str(scene_packages() / "cache")}
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log.txt")
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [peer_python(), "-c", script, *map(str, arguments)],
                cwd=self._folder.name,
                env=os.environ | variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                encoding="utf-8",
            )

    def __enter__(self) -> "MLAgents":
        try:
            self.threads: int = self._answer()["threads"]
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._process.communicate(timeout=60)
        finally:
            self._process.kill()
            self._folder.cleanup()

    def lap(self) -> Lap:
        return Lap(**self._ask("lap"))

    def export_onnx(self, path: Path) -> None:
        self._ask({"export": str(path.with_suffix(""))})

    def _ask(self, order: object) -> dict[str, Any]:
        print(json.dumps(order), file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> dict[str, Any]:
        assert self._process.stdout
        if answer := self._process.stdout.readline():
            return json.loads(answer)
        log = self._log.read_text(encoding="utf-8", errors="replace")
        if "No module named 'numba'" in log:
            raise SystemExit(
                "ML-Agents' Python cannot run our scenes yet: python -m benchmarks.speed --setup"
            )
        raise RuntimeError(f"ML-Agents stopped. Its log ends:\n{log[-3000:]}")
