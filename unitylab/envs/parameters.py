"""Environment parameters: those that the user chose, and those that a model brings while it drives."""

from __future__ import annotations

from unitylab.data.errors import UsageError
from unitylab.data.samplers import Config, Sampler
from unitylab.envs.simulator import Simulator


class Parameters:
    """A model's overrides lie on top of the user's choices, and lifting them brings those back."""

    def __init__(self, env: Simulator) -> None:
        self._env = env
        self.chosen: dict[str, float | Sampler] = {}  # by the user
        self.chosen_at: dict[str, int] = {}  # with the stepper's count of moves
        self._asked: Config = {}
        self.overrides: Config = {}  # those of `_asked` that make a difference
        # What each override displaced. None is the simulator's own value, which it never told us.
        self._displaced: dict[str, float | Sampler | None] = {}
        self._unlisted: set[str] = set()  # overridden, though `env.parameters` does not show them
        self._episodes_under: Config | None = {}  # the overrides of the open episodes; None for a mixture

    def choose(self, config: Config, moves: int) -> None:
        self._env.on_parameters(config)
        for name, value in config.items():
            self.chosen[name], self.chosen_at[name] = value, moves
            self._displaced.pop(name, None)

    def without_overrides(self) -> dict[str, float | Sampler | None]:
        return {**self._env.parameters, **self._displaced}

    def override(self, config: Config) -> None:
        """Replace the last overrides. Episodes that begin later get these."""
        if config == self._asked:
            return
        usual = self.without_overrides()
        wanted = {name: value for name, value in config.items() if value != usual.get(name)}
        lifted = {name: usual.get(name) for name in self.overrides if name not in wanted}
        restored = {name: value for name, value in lifted.items() if value is not None}
        if restored or wanted:
            self._env.on_parameters(restored | wanted)  # the one thing that can refuse
        self._asked, self.overrides = config, wanted
        self._displaced |= {name: usual.get(name) for name in wanted}
        self._unlisted |= wanted.keys() - self._env.parameters.keys()
        for name in lifted:
            if name in restored or self._env.on_unset(name):
                del self._displaced[name]

    def refusal(self, name: str, value: float | Sampler) -> UsageError | None:
        """Why the simulator would not take this value, found by trying it."""
        before = self._asked
        try:
            self.override({**before, name: value})
        except UsageError as error:
            return error
        self.override(before)
        return None

    def left_behind(self) -> str | None:
        """A message, if the simulator still holds a lifted override, having no way back to its own value."""
        for name in self._displaced.keys() - self.overrides.keys():
            if name in self._unlisted or name in self._env.parameters:
                return (
                    f"{self._env.name} still has a model's value of {name!r}, and cannot go back to its own. "
                    f"Choose one with env.reset({{{name!r}: …}}). In the Editor, you can also stop, press "
                    "Play again and call env.reset()."
                )
        return None

    def require_nothing_left_behind(self) -> None:
        if problem := self.left_behind():
            raise UsageError(problem)

    @property
    def reach_open_episodes(self) -> bool:
        """Whether the open episodes began under the overrides in force. If not, only a reset brings that."""
        return self._episodes_under == self.overrides

    def accept_open_episodes(self) -> None:
        """After a reset, or when a new lesson lets the last one's episodes run out."""
        self._episodes_under = self.overrides

    def note_step(self) -> None:
        if self._episodes_under != self.overrides:
            self._episodes_under = None
