"""An environment that has only a spec, which is all that making a model takes."""

from __future__ import annotations

from collections.abc import Mapping

from unitylab.data.actions import ActionTuple
from unitylab.data.specs import BehaviorSpec
from unitylab.envs.environment import Environment


class StandIn(Environment):
    def __init__(self, behavior: str, spec: BehaviorSpec) -> None:
        super().__init__()
        self.add_behavior(behavior, spec)

    def on_reset(self, seed: int | None) -> None:
        return None

    def on_step(self, actions: Mapping[str, ActionTuple]) -> None:
        return None
