"""What a model was trained under goes with it, to a save or to another environment.

The user's own settings on an environment come before what a model remembers, and lessons before both.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from unitylab.data.conditions import Conditions
from unitylab.data.errors import UsageError, warn
from unitylab.data.samplers import Config
from unitylab.data.shaping import Shaping
from unitylab.envs.stepper import Stepper


@dataclass
class UnsavedFunction:
    """Stands where a reward function stood before its model was saved."""

    __name__: str

    def __call__(self, batch: object) -> None:
        raise UsageError(f"The reward function {self.__name__} was not saved. Call env.set_reward again.")


class TrainedUnder:
    """One model's memory of the user's settings when it last trained."""

    def __init__(self) -> None:
        self.conditions: Conditions | None = None  # None until it has trained
        self._overruled: Config = {}  # the user's values that its lessons replaced then
        self._home: Stepper | None = None  # where that was
        self._said: set[str] = set()
        self.seen_until = 0  # its environment's count of moves, when the model arrived or last trained

    @property
    def parameters(self) -> Config:
        return self.conditions.parameters if self.conditions else {}

    def arrive(self, stepper: Stepper) -> None:
        self._said, self.seen_until = set(), stepper.moves

    def remember(self, stepper: Stepper, returned: Conditions | None, own: Config, lessons: Config) -> None:
        """The user's settings here, on top of those that came back. Its `own` lessons are saved apart."""
        below, chosen = (
            (self.conditions or Conditions()) if returned is None else returned,
            stepper.parameters.chosen,
        )
        shaping = below.shaping if stepper.chosen_shaping is None else stepper.chosen_shaping
        in_force = {**below.parameters, **chosen, **lessons}
        self.conditions = Conditions(shaping, {name: in_force[name] for name in in_force if name not in own})
        self._home, self._overruled = stepper, {name: chosen[name] for name in own if name in chosen}

    def shaping_in(self, stepper: Stepper) -> Shaping:
        """The reward that it learns from, even between two calls."""
        if stepper.chosen_shaping is None and self.conditions is not None:
            return self.conditions.shaping
        return stepper.shaping

    def for_playing(self, stepper: Stepper, lessons: Config) -> Conditions:
        """Outside training, a value that the lessons have not replaced before is a test, and comes first."""
        returning, chosen = self.returning(stepper, lessons, to_train=False), stepper.parameters.chosen
        is_away = self.conditions is not None and self._home is not stepper
        holding = {
            name: value
            for name, value in lessons.items()
            if stepper.parameters.chosen_at.get(name, -1) < self.seen_until
            and not (is_away and name in chosen and chosen[name] != self._overruled.get(name))
        }
        return Conditions(returning.shaping, {**returning.parameters, **holding})

    def returning(self, stepper: Stepper, lessons: Collection[str], to_train: bool) -> Conditions:
        """The remembered settings that neither the user nor a lesson has replaced here."""
        if not self.conditions:
            return Conditions()
        returning = Conditions(self._shaping(stepper, to_train), self._parameters(stepper, lessons))
        if returning and self._home is not stepper:
            self._say(
                f"This model was trained under {returning}, so that holds again while it drives "
                f"{stepper.env.name}. Whatever you set with env.set_reward(…) or env.reset({{…}}) wins."
            )
        return returning

    def _shaping(self, stepper: Stepper, to_train: bool) -> Shaping:
        assert self.conditions is not None
        shaping, env = self.conditions.shaping, stepper.env
        if not shaping or stepper.chosen_shaping is not None:
            return Shaping()
        if isinstance(shaping.fn, UnsavedFunction):
            obstacle = "a save cannot hold a function"
        elif not env.names_terms_late and (unknown := sorted(shaping.weights.keys() - set(env.reward_terms))):
            obstacle = f"{env.name} has no term {unknown[0]!r}"
        else:
            return shaping
        problem = f"This model was trained under the reward ({shaping}), but {obstacle}."
        if to_train:
            raise UsageError(
                f"{problem} Before training, call env.set_reward(…) again, or env.set_reward() with no "
                "arguments for the environment's own reward."
            )
        self._say(f"{problem} Until you call env.set_reward(…), it is paid the environment's own reward.")
        return Shaping()

    def _parameters(self, stepper: Stepper, lessons: Collection[str]) -> Config:
        assert self.conditions is not None
        returning, usual = {}, stepper.parameters.without_overrides()
        for name, value in self.conditions.parameters.items():
            if name in lessons or name in stepper.parameters.chosen or value == usual.get(name):
                continue
            if refusal := stepper.parameters.refusal(name, value):
                self._say(f"This model was trained under {name} = {value}, which is left out here. {refusal}")
            else:
                returning[name] = value
        return returning

    def _say(self, message: str) -> None:
        if message not in self._said:
            warn(message)
            self._said.add(message)

    def state_dict(self) -> dict[str, Any]:
        if self.conditions is None:
            return {}
        shaping = self.conditions.shaping
        return {
            "weights": {name: float(weight) for name, weight in shaping.weights.items()},
            "function": None if shaping.fn is None else shaping.function_name,
            "parameters": dict(self.conditions.parameters),
            "overruled": dict(self._overruled),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state:
            function = None if state["function"] is None else UnsavedFunction(state["function"])
            self.conditions = Conditions(Shaping(function, state["weights"]), dict(state["parameters"]))
            self._overruled = dict(state["overruled"])


def shared_conditions(memories: Sequence[TrainedUnder], stepper: Stepper, lessons: Config) -> Conditions:
    """What comes back for models that train together. They share one environment, so they must agree."""
    wishes = [
        one.returning(stepper, lessons, to_train=True) for one in memories if one.conditions is not None
    ]
    parameters = {name: value for wish in wishes for name, value in wish.parameters.items()}
    if any(one.shaping != wishes[0].shaping or one.parameters.items() - parameters.items() for one in wishes):
        listed = "; ".join(str(one) or "none" for one in wishes)
        raise UsageError(
            f"These models were trained under different settings: {listed}. "
            "Choose for all of them, with env.set_reward(…) or env.reset({…})."
        )
    return Conditions(wishes[0].shaping if wishes else Shaping(), parameters)
