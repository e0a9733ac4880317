"""Taking turns at a piece of work, and the table that says how it went."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

COLUMNS = ("Work", "Measured", "Against", "Ratio", "Target", "Verdict", "Remark")


@dataclass(frozen=True)
class Row:
    """One line of the table.

    `samples` maps each side's name to its figures, ours first. With two sides, `target` is the least
    ratio of their medians, taken so that above 1 is in our favour. With one, it bounds the median itself.
    """

    name: str
    unit: str
    samples: Mapping[str, Sequence[float]]
    target: float | None = None
    higher_is_better: bool = True
    remark: str = ""

    def __post_init__(self) -> None:
        if len(self.samples) not in (1, 2):
            raise ValueError(f"{self.name!r} has {len(self.samples)} sides; make a row for each peer.")

    @property
    def medians(self) -> list[float]:
        return [statistics.median(figures) for figures in self.samples.values()]

    @property
    def ratio(self) -> float | None:
        if len(self.samples) == 1:
            return None
        ours, theirs = self.medians
        return ours / theirs if self.higher_is_better else theirs / ours

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        if self.ratio is not None:
            return self.ratio >= self.target
        return self.medians[0] >= self.target if self.higher_is_better else self.medians[0] <= self.target

    def __str__(self) -> str:
        sides = [f"{side}: {spread(figures, self.unit)}" for side, figures in self.samples.items()]
        if self.target is None:
            target = ""
        elif self.ratio is not None:
            target = f"≥ {self.target:g}×"
        else:
            target = f"{'≥' if self.higher_is_better else '≤'} {self.target:g} {self.unit}"
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}×"
        verdict = {True: "met", False: "**missed**", None: ""}[self.met]
        return line([self.name, sides[0], "".join(sides[1:]), ratio, target, verdict, self.remark])


def in_turn(sides: Mapping[str, Callable[[], T]], rounds: int, warm: bool = True) -> dict[str, list[T]]:
    """What each side returned in each round. They alternate, so that a drifting machine slows them alike."""
    if warm:
        for measure in sides.values():
            measure()
    samples: dict[str, list[T]] = {side: [] for side in sides}
    for _ in range(rounds):
        for side, measure in sides.items():
            samples[side].append(measure())
    return samples


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(figures: Sequence[float], unit: str) -> str:
    """The median, then the least and the greatest."""
    return f"{number(statistics.median(figures))} {unit} ({number(min(figures))}–{number(max(figures))})"


def line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def print_table(about: Iterable[str], rows: Iterable[Row]) -> None:
    """Print Markdown: a list of facts about the machine, then each row as soon as it is measured."""
    print(
        *(f"- {fact}" for fact in about),
        "",
        line(COLUMNS),
        line("---" for _ in COLUMNS),
        sep="\n",
        flush=True,
    )
    for row in rows:
        print(row, flush=True)
