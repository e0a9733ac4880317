"""Opening the environment that a configuration describes."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from unitylab import sources
from unitylab.data.errors import warn, whole_number
from unitylab.envs.environment import Environment
from unitylab.experiments.config.schema import Config, EnvSettings
from unitylab.scenes.registry import SCENES, scene_named
from unitylab.unity.builds import BUILD_ENDINGS
from unitylab.unity.launcher import with_log
from unitylab.unity.options import FAST

_RATE_LIMITS = ("restarts_rate_limit_n", "restarts_rate_limit_period_s")
_FOR_BUILDS = ("env_args", "no_graphics", "no_graphics_monitor", "max_lifetime_restarts", *_RATE_LIMITS)


def chosen_port(config: Config) -> int | None:
    """ML-Agents writes its default into every configuration.yaml, so that number is no choice."""
    port = config.env_settings.base_port
    return None if port == EnvSettings().base_port else port


def count_copies(config: Config) -> int:
    settings = config.env_settings
    return whole_number("num_envs", settings.num_envs) * whole_number("num_areas", settings.num_areas)


def open_environment(config: Config, port: int | None, log: Path | None) -> Environment:
    """With no `port`, a build gets a free one and the Editor its usual one."""
    settings, source = config.env_settings, config.env_settings.env_path or "editor"
    copies = count_copies(config)
    if source in SCENES or source.lower().startswith("gymnasium:"):
        _say_unused(
            config, [*_FOR_BUILDS, *FAST, "base_port", "timeout_wait"], f"{source} is no Unity player"
        )
        names = (source + ending for ending in (*BUILD_ENDINGS, ""))
        if namesake := next((name for name in names if Path(name).exists()), None):
            warn(f"{source} is the built-in scene. For your build of that name, give --env ./{namesake}.")
        return sources.open(source, seed=settings.seed, agents=_agents(source) * copies)

    engine = config.engine_settings
    options: dict[str, Any] = {
        "seed": settings.seed,
        "players": settings.num_envs,
        "areas": settings.num_areas,
        "port": port,
        "timeout": settings.timeout_wait,
        "fast": {name: getattr(engine, name) for name in FAST},
    }
    if source.lower() == "editor":
        _say_unused(config, _FOR_BUILDS, "the Editor is not launched from here")
        return sources.open(source, **options)

    _say_unused(config, _RATE_LIMITS, "only max_lifetime_restarts limits restarts")
    if not engine.no_graphics:
        _say_unused(config, ["no_graphics_monitor"], "the players of a run all have graphics, or none has")
    args = list(settings.env_args or ())
    if log:
        args = with_log(args, log.absolute())
    restarts = settings.max_lifetime_restarts
    return sources.open(
        source,
        args=args,
        graphics="none" if engine.no_graphics else "auto",
        restarts=2**31 if restarts == -1 else restarts,  # -1 is no limit
        **options,
    )


def _agents(source: str) -> int:
    if source in SCENES:
        return scene_named(source).default_agents
    from unitylab.gym.environment import DEFAULT_AGENTS

    return DEFAULT_AGENTS


def _say_unused(config: Config, names: Iterable[str], reason: str) -> None:
    usual = dict(Config().env_settings) | dict(Config().engine_settings)
    given = dict(config.env_settings) | dict(config.engine_settings)
    if unused := [name for name in names if (given[name] or None) != (usual[name] or None)]:
        warn(f"{', '.join(unused)}: no effect, as {reason}.")
