"""Train from an ML-Agents configuration file, as mlagents-learn does."""

from __future__ import annotations

import argparse
import contextlib
import random
import signal
import traceback
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from unitylab.data.errors import UnityLabError, UsageError, warn
from unitylab.experiments.run.console import plain_warnings

if TYPE_CHECKING:
    from unitylab.experiments.config.schema import Config

# By section of the file: each key's type and help. A flag is its key with hyphens, or is in _SPELLINGS.
_FLAGS: dict[str, dict[str, tuple[type, str]]] = {
    "checkpoint_settings": {
        "run_id": (str, "the name of the run's folder (ppo)"),
        "results_dir": (str, "where run folders are (results)"),
        "resume": (bool, "go on with the run of this id"),
        "force": (bool, "overwrite the run of this id"),
        "initialize_from": (str, "start from the weights of the run with this id"),
        "inference": (bool, "only play; with --resume, the run's own model"),
        "load_model": (bool, "the old name of --resume"),
        "train_model": (bool, "no effect"),
    },
    "env_settings": {
        "env_path": (str, "a build, a built-in scene or gymnasium:ID (the Editor)"),
        "num_envs": (int, "players to launch; for a scene, a multiple of its agents (1)"),
        "num_areas": (int, "training areas in each player; for a scene, a multiple of its agents (1)"),
        "seed": (int, "-1 picks one from 0 to 9999 (-1)"),
        "base_port": (int, "the first player's port (any free one; 5004 for the Editor)"),
        "timeout_wait": (int, "seconds to wait for a player (60)"),
        "max_lifetime_restarts": (int, "how often crashed players are launched again; -1 is no limit (10)"),
        "restarts_rate_limit_n": (int, "no effect"),
        "restarts_rate_limit_period_s": (int, "no effect"),
        "env_args": (list, "the rest of the line goes to the build"),
    },
    "engine_settings": {
        "no_graphics": (bool, "launch the build without rendering"),
        "no_graphics_monitor": (bool, "no effect"),
        "width": (int, "of the window, in pixels (84)"),
        "height": (int, "of the window, in pixels (84)"),
        "quality_level": (int, "Unity's QualitySettings level (5)"),
        "time_scale": (float, "Unity's Time.timeScale (20)"),
        "target_frame_rate": (int, "Unity's Application.targetFrameRate (-1)"),
        "capture_frame_rate": (int, "Unity's Time.captureFramerate (60)"),
    },
    "torch_settings": {"device": (str, "cpu, cuda, cuda:1 and so on (a GPU only for images)")},
}
_SPELLINGS = {"env_path": "env", "load_model": "load", "train_model": "train", "device": "torch-device"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", nargs="?", help="a YAML file; without one, ML-Agents' defaults")
    for section, keys in _FLAGS.items():
        group = parser.add_argument_group(section, "These override the file. Defaults are in brackets.")
        for key, (kind, about) in keys.items():
            how: dict[str, Any] = {"type": kind, "metavar": "TEXT" if kind is str else "N"}
            if kind in (bool, list):
                how = {"action": "store_true"} if kind is bool else {"nargs": argparse.REMAINDER}
            flag = _SPELLINGS.get(key, key.replace("_", "-"))
            group.add_argument(f"--{flag}", dest=key, default=None, help=about, **how)
    parser.add_argument("--deterministic", action="store_true", help="with --inference, never sample actions")
    parser.add_argument("--debug", action="store_true", help="print every setting, and errors' tracebacks")
    parser.add_argument("--torch", "--tensorflow", action="store_true", help="no effect")
    parser.add_argument("--curriculum", metavar="PATH", help="the old layout's curriculum file or folder")
    parser.add_argument("--sampler", metavar="PATH", help="the old layout's sampler file")
    parser.add_argument("--num-runs", type=int, default=1, metavar="N", help="train N seeds in parallel")
    parser.add_argument("--ray-address", metavar="HOST:PORT", help="put those runs on this Ray cluster")


def run(options: argparse.Namespace) -> None:
    with plain_warnings(), _interrupted_by_sigterm():
        config = _configuration(options)
        # Imported once the file has been read, as torch takes seconds to load.
        from unitylab.experiments.run.environment import chosen_port
        from unitylab.experiments.run.many import learn_many
        from unitylab.experiments.run.runner import Run

        port = chosen_port(config) if options.base_port is None else options.base_port
        if config.debug:
            print(config.to_yaml())
        try:
            if options.num_runs != 1 or options.ray_address:
                learn_many(config, port, options.num_runs, options.ray_address)
            else:
                Run(config, port).perform()
        except UnityLabError:
            if config.debug:
                traceback.print_exc()
            raise


def _configuration(options: argparse.Namespace) -> Config:
    """The file under the flags, with the seed and the way to start settled."""
    from unitylab.experiments.config.reading import read_config
    from unitylab.experiments.config.schema import Config

    if options.config is not None:
        config = read_config(options.config, curriculum=options.curriculum, sampler=options.sampler)
    elif options.curriculum or options.sampler:
        raise UsageError("--curriculum and --sampler add to a configuration file. Name that file too.")
    else:
        config = Config()
    changes: dict[str, Any] = {
        section: {key: getattr(options, key) for key in keys if getattr(options, key) is not None}
        for section, keys in _FLAGS.items()
    }
    changes["checkpoint_settings"] |= _way_to_start(config, options)
    if changes["env_settings"].get("seed", config.env_settings.seed) == -1:
        changes["env_settings"]["seed"] = random.randrange(10_000)
    if options.deterministic:
        deterministic = {"network_settings": {"deterministic": True}}
        changes["behaviors"] = dict.fromkeys(config.behaviors, deterministic)
        if config.default_settings or not config.behaviors:
            changes["default_settings"] = deterministic
    if options.torch:
        warn("--torch and --tensorflow have no effect: training always uses PyTorch.")
    if options.train_model:
        warn("--train has no effect: a run trains unless it is given --inference.")
    return config.overridden({**changes, "debug": options.debug or config.debug})


def _way_to_start(config: Config, options: argparse.Namespace) -> dict[str, Any]:
    """A flag wins over the file. Between two of the same rank, resuming wins, as it destroys nothing."""
    file = config.checkpoint_settings
    starts_anew = options.initialize_from or options.force
    resume = bool(
        options.resume or options.load_model or ((file.resume or file.load_model) and not starts_anew)
    )
    for flag, given in (("--force", options.force), ("--initialize-from", options.initialize_from)):
        if resume and given:
            warn(f"{flag} has no effect together with --resume.")
    if options.force and not resume and (options.inference or file.inference):
        warn("--force overwrites nothing together with --inference.")
    return {"resume": resume, "load_model": False}


@contextlib.contextmanager
def _interrupted_by_sigterm() -> Iterator[None]:
    """Schedulers and `docker stop` send SIGTERM. A shell's background jobs start with SIGINT ignored."""
    before = {
        signal.SIGINT: signal.signal(signal.SIGINT, signal.default_int_handler),
        signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT)),
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
