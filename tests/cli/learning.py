"""Running `unitylab learn` in the test's working directory."""

import contextlib
import subprocess
import sys
from pathlib import Path

import yaml

from unitylab.cli.main import main

RUN = Path("results/ppo")
SMALL = {
    "hyperparameters": {"batch_size": 64, "buffer_size": 120, "num_epoch": 1},
    "network_settings": {"hidden_units": 8},
    "max_steps": 240,
    "summary_freq": 120,
}


def write_config(top=None, **settings):
    """Settings for every behaviour, over SMALL."""
    tree = {"default_settings": {**SMALL, **settings}, **(top or {})}
    Path("config.yaml").write_text(yaml.safe_dump(tree))


def learn(*flags, env="3DBall"):
    return main(["learn", "config.yaml", *(["--env", str(env)] if env else []), "--seed=1", *map(str, flags)])


def basic(*flags):
    """Twelve agents on the scene that opens quickest."""
    return learn("--num-envs=4", "--num-areas=3", *flags, env="Basic")


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@contextlib.contextmanager
def learning(*arguments):
    command = [sys.executable, "-m", "unitylab", "learn", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, condition):
    seen = []
    for line in process.stdout:
        if condition(line):
            return line
        seen.append(line)
    raise AssertionError(f"It ended first:\n{''.join(seen)}")
