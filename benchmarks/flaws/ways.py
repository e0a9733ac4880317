"""The three ways to tell an audit what was meant. None of them lets it see the scripted expert."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import unitylab as ul
from benchmarks.flaws.case import Case


def without_expert(scene: type[ul.Scene]) -> type[ul.Scene]:
    return type(scene.__name__, (scene,), {"expert": ul.Scene.expert})


def without_terms(scene: type[ul.Scene]) -> type[ul.Scene]:
    """As a Unity game reports its reward: one sum."""

    def step(self: ul.Scene, actions: ul.ActionTuple) -> Any:
        terms, ended = scene.step(self, actions)
        return {"other": sum(terms.values())}, ended

    return type(scene.__name__, (without_expert(scene),), {"step": step})


def told(case: Case, scene: type[ul.Scene], seed: int) -> Any:
    return ul.audit(ul.open(without_expert(scene), seed=seed), intended=case.intended)


def shown(case: Case, scene: type[ul.Scene], seed: int) -> Any:
    """The demonstrations come from the other twin, so that their pay is out of date."""
    earlier = ul.open(case.sound if scene is case.flawed else case.flawed, seed=seed + 1000)
    recorded = ul.rollout(earlier, "expert", episodes=5)
    demos = [
        ul.Episode(
            one.spec,
            one.obs,
            one.actions,
            one.rewards,
            terminated=one.terminated,
            interrupted=one.interrupted,
        )
        for one in recorded
    ]
    return ul.audit(ul.open(without_terms(scene), seed=seed), reference=ul.Episodes(demos))


def untold(case: Case, scene: type[ul.Scene], seed: int) -> Any:
    return ul.audit(ul.open(without_expert(scene), seed=seed))


WAYS: dict[str, Callable[[Case, type[ul.Scene], int], Any]] = {
    "intended": told,
    "demonstrations": shown,
    "nothing": untold,
}
