"""What an audit reports."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, field

import numpy as np

from unitylab._display import Displayable
from unitylab.data.episodes import Episodes
from unitylab.data.text import counted


@dataclass(frozen=True, repr=False)
class Finding(Displayable):
    kind: str
    sentence: str
    remedy: str
    episodes: Episodes  # that show it; pass them to ul.inspect

    def __repr__(self) -> str:
        return textwrap.fill(f"{self.kind}: {self.sentence} {self.remedy}", 100, subsequent_indent="  ")


@dataclass(repr=False)
class Report(Displayable):
    name: str
    episodes: dict[str, Episodes]  # by the policy that played them, "reference" among them
    findings: list[Finding] = field(default_factory=list)
    unjudged: list[str] = field(default_factory=list)  # what could not be checked, and why

    @property
    def kinds(self) -> set[str]:
        return {finding.kind for finding in self.findings}

    def __repr__(self) -> str:
        lines = [f"Audit of {self.name}: {counted(len(self.findings), 'finding')}", *map(repr, self.findings)]
        lines += [f"Not judged: {sentence}" for sentence in self.unjudged]
        return "\n".join([*lines, *(f"  {name}: {earned(group)}" for name, group in self.episodes.items())])


def standard_error(episodes: Episodes) -> float:
    return float(episodes.returns.std(ddof=1) / np.sqrt(len(episodes))) if len(episodes) > 1 else 0.0


def earned(episodes: Episodes) -> str:
    """The mean return with its standard error, and what it rests on."""
    noise = standard_error(episodes)
    is_rounding = noise < 1e-6 * abs(episodes.mean_return)
    error = f" ± {0 if is_rounding else noise:.2g}" if len(episodes) > 1 else ""
    basis = f"{episodes.lengths.mean():,.0f} steps ({counted(len(episodes), 'episode')})"
    return f"{episodes.mean_return:.3g}{error} in {basis}"
