"""How objects that the views know nothing about, such as models, describe themselves."""

from __future__ import annotations

from dataclasses import dataclass

from unitylab._display import Displayable
from unitylab.data.history import History


@dataclass(frozen=True)
class Summary:
    title: str
    facts: dict[str, str]
    history: History | None = None


class Summarised(Displayable):
    """Gets its text and notebook reprs from `summary`."""

    def summary(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        summary = self.summary()
        return summary.title + "".join(f"\n  {name}: {fact}" for name, fact in summary.facts.items())
