"""One live player for each source and name, however often the opening cell runs."""

from __future__ import annotations

import atexit
import os
from dataclasses import dataclass

from unitylab.data.errors import UsageError
from unitylab.data.labels import Labels
from unitylab.envs.environment import stepper_of
from unitylab.unity.environment import UnityEnvironment
from unitylab.unity.launcher import Launcher
from unitylab.unity.options import PlayerOptions


@dataclass
class _Opened:
    env: UnityEnvironment
    options: PlayerOptions
    build_stamp: object


_opened: dict[tuple[object, str | None], _Opened] = {}


def open_player(
    build: str | os.PathLike[str] | None, options: PlayerOptions, labels: Labels | None = None
) -> UnityEnvironment:
    """`build` is None for the Editor. Without `labels`, those of the earlier player stay."""
    if build is None and (options.players > 1 or options.args or options.graphics != "auto"):
        raise UsageError(
            "players, args and graphics are for builds, since the Editor is not launched from here."
        )
    launcher = None if build is None else Launcher(build, options.graphics, options.args, options.name)
    key, stamp = (launcher and launcher.executable, options.name), launcher and launcher.stamp
    earlier = _opened.get(key)
    if earlier and (earlier.options, earlier.build_stamp) == (options, stamp) and earlier.env.is_alive():
        if labels is not None:
            stepper_of(earlier.env).labelling.replace(labels)
        if not stepper_of(earlier.env).can_step:
            earlier.env.reset()
        return earlier.env
    if earlier:
        earlier.env.close()

    env = UnityEnvironment(launcher, options)
    stepper = stepper_of(env)
    inherited = stepper_of(earlier.env).labelling.labels if earlier else None
    try:
        with stepper.labelling.expecting(labels or inherited):
            env.reset()
    except BaseException:
        env.close()
        raise
    stepper.successor = lambda: None if _opened[key].env is env else _opened[key].env
    stepper.hands_over = True
    _opened[key] = _Opened(env, options, stamp)
    if labels is None:
        stepper.labelling.inherit(inherited)
    else:
        stepper.labelling.replace(labels)  # last, so that mending a label needs no new launch
    return env


@atexit.register
def _close_players() -> None:
    for opened in _opened.values():
        opened.env.close()
