"""What an audit or a check reports."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from unitylab._display import Displayable
from unitylab.data.episodes import Episodes
from unitylab.data.gallery import Gallery, Strategy
from unitylab.data.text import counted, printable, table


@dataclass(frozen=True, repr=False)
class Finding(Displayable):
    kind: str
    sentence: str
    remedy: str
    episodes: Episodes  # that show it; pass them to ul.inspect
    is_flaw: bool = True  # if not, it is worth knowing, and leaves the verdict alone
    compared: tuple[Strategy, ...] = ()  # the behaviour that it is about, then the meant one
    term: str = ""  # that favours the first of them most
    place: str = ""  # the sensor, value or action that a check's finding is about
    excerpt: tuple[tuple[str, ...], ...] = ()  # a header, and a few of the steps that show it

    def __repr__(self) -> str:
        steps = table(self.excerpt[0], self.excerpt[1:]).splitlines() if self.excerpt[1:] else []
        return "\n    ".join([wrapped(f"{self.kind}: {self.sentence} {self.remedy}"), *steps])


@dataclass(frozen=True)
class Conclusion:
    verdict: str
    reason: str  # for "unsure", what would settle it
    findings: list[Finding]


@dataclass(repr=False, eq=False)
class Report(Displayable):
    """`verdict` is "flawed", "sound" or "unsure". It and `findings` follow the thumbs in `gallery`."""

    title: ClassVar[str] = "Audit"
    name: str
    episodes: dict[str, Episodes] = field(default_factory=dict)  # by the policy that played them
    gallery: Gallery = field(default_factory=Gallery)
    facts: dict[str, str] = field(default_factory=dict)  # what was judged, and what that took
    unjudged: list[str] = field(default_factory=list)  # what could not be checked, and why

    def conclusion(self) -> Conclusion:
        raise NotImplementedError

    @property
    def verdict(self) -> str:
        return self.conclusion().verdict

    @property
    def findings(self) -> list[Finding]:
        """Flaws first."""
        return self.conclusion().findings

    @property
    def kinds(self) -> set[str]:
        return {finding.kind for finding in self.findings}

    def __repr__(self) -> str:
        conclusion = self.conclusion()
        lines = [wrapped(f"{self.title} of {self.name}: {conclusion.verdict}. {conclusion.reason}")]
        lines += map(repr, conclusion.findings)
        lines += [wrapped(f"Not judged: {sentence}") for sentence in self.unjudged]
        lines += map(printable, repr(self.gallery).splitlines() if self.gallery else ())
        return "\n".join([*lines, *(wrapped(f"{name}: {fact}") for name, fact in self.facts.items())])


def wrapped(text: str) -> str:
    return textwrap.fill(printable(text), 100, subsequent_indent="  ")


def standard_error(episodes: Episodes) -> float:
    return float(episodes.returns.std(ddof=1) / np.sqrt(len(episodes))) if len(episodes) > 1 else 0.0


def earned(episodes: Episodes) -> str:
    """The mean return with its standard error, and what it rests on."""
    noise = standard_error(episodes)
    is_rounding = noise < 1e-6 * abs(episodes.mean_return)
    error = f" ± {0 if is_rounding else noise:.2g}" if len(episodes) > 1 else ""
    basis = f"{episodes.lengths.mean():,.0f} steps ({counted(len(episodes), 'episode')})"
    return f"{episodes.mean_return:.3g}{error} in {basis}"
