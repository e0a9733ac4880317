"""The changes that a repair may propose. Each is a line that a person could carry into C#."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from unitylab.data.episodes import Episodes, trajectories_of
from unitylab.data.transitions import Transitions
from unitylab.data.value_names import option_title
from unitylab.diagnosis.judging.quantities import Quantity, one_way_pay, quantities_in

_WEIGHTS = (0.5, 0.2, 0.1, 0.02, 0, 2, 5, 10, 30, -1)
_SIZES = (0.1, 0.25, 0.5, 1, 2, 4)  # of a new term in an episode, as a share of what is at stake


@dataclass(frozen=True)
class Edit:
    """`code` gives the term anew from transitions `t`. In it and in `words`, # stands for the amount."""

    term: str
    code: str
    words: str
    cost: float  # how much it complicates the reward
    amounts: Sequence[float]  # to choose from
    kind: str = "sum"  # "weight" can be a keyword of set_reward; "cap" is not linear in its amount
    csharp: str = ""  # of a new term: "condition?" or a factor, from `value` and `lastValue`. Or which part
    quantity: str = ""  # the name of that value


@dataclass(frozen=True)
class Change:
    edit: Edit
    amount: float

    @property
    def code(self) -> str:
        head, _, tail = self.edit.code.partition("#")  # the first, as a term's name comes after it
        return f"{head}{self.amount:g}{tail}"

    @property
    def words(self) -> str:
        head, _, tail = self.edit.words.rpartition("#")
        return f"{head}{abs(self.amount) if self.edit.kind == 'sum' else self.amount:g}{tail}"


def edits_for(exploit: Episodes, meant: Episodes | None, blind: Episodes, stake: float) -> list[Edit]:
    steps = trajectories_of(exploit).transitions()
    everything = [*exploit, *(meant or ()), *blind]
    quantities = quantities_in(everything)
    edits = [
        *_weights(trajectories_of(everything).transitions()),
        *_caps(exploit, meant),
        *_undoing(trajectories_of([*exploit, *blind]).transitions(), quantities),
        *_time_and_endings(stake),
    ]
    if meant:
        wanted = trajectories_of(meant).transitions()
        edits += _options(exploit, steps, wanted, stake)
        for quantity in quantities:
            edits += _by_quantity(quantity, steps, wanted, (len(exploit), len(meant)), stake)
    return [replace(one, term=_unused(one.term, steps)) if one.kind == "sum" else one for one in edits]


def _unused(name: str, steps: Transitions) -> str:
    return _unused(f"more {name}", steps) if name in steps.terms else name


def quoted(name: str) -> str:
    """As a Python literal, so that a name from a game stays text."""
    return json.dumps(name, ensure_ascii=False) if name.isprintable() else ascii(name)


def _rounded(value: float, digits: int = 1) -> float:
    return float(f"{value:.{digits}g}")


def _prices(stake: float, units: float, signs: Sequence[int] = (-1,)) -> list[float]:
    """Round amounts for a term that comes to about `units` of them in an episode."""
    return sorted({_rounded(sign * size * stake / units) for size in _SIZES for sign in signs}, key=abs)


def _weights(steps: Transitions) -> Iterator[Edit]:
    for name, paid in steps.terms.items():
        if not paid.any():
            continue
        # What no term explains is "other", which comes and goes.
        term = "t.reward" if len(steps.terms) == 1 else f"t.terms.get({quoted(name)}, 0 * t.reward)"
        term = term if name == "other" else f"t.terms[{quoted(name)}]"
        yield Edit(name, f"# * {term}", f"weigh {name!r} by #", 1.0, _WEIGHTS, "weight")
        # One sum mixes several things, so its parts are weighed apart.
        parts = {
            "gains before the end": (f"({term} > 0) & ~t.terminated", (paid > 0) & ~steps.terminated),
            "costs before the end": (f"({term} < 0) & ~t.terminated", (paid < 0) & ~steps.terminated),
            "gains at an ending": (f"({term} > 0) & t.terminated", (paid > 0) & steps.terminated),
            "costs at an ending": (f"({term} < 0) & t.terminated", (paid < 0) & steps.terminated),
        }
        for words, (test, rows) in parts.items() if name in ("other", "custom") else ():
            if rows.any():
                code = f"(1 + (# - 1) * ({test})) * {term}"
                yield Edit(
                    name, code, f"weigh the {words} in {name!r} by #", 1.1, _WEIGHTS[:-1], "part", words
                )


def _caps(exploit: Episodes, meant: Episodes | None) -> Iterator[Edit]:
    def gains(episodes: Episodes, name: str) -> list[float]:
        return [np.maximum(one.terms.get(name, 0), 0).sum() for one in episodes]

    for name in exploit.term_names():
        once = max(np.max(one.terms.get(name, 0)) for one in exploit)
        most = float(max(gains(meant, name)) if meant else once)
        if 0 < 1.3 * most < np.median(gains(exploit, name)):
            amounts = [_rounded(most, 2) if np.isclose(_rounded(most, 2), most) else _rounded(1.1 * most, 2)]
            yield Edit(name, "#", f"let {name!r} gain at most # in an episode", 1.1, amounts, "cap")


def _undoing(steps: Transitions, quantities: list[Quantity]) -> Iterator[Edit]:
    for pay in one_way_pay(steps, quantities):
        way, rate = pay.quantity, _rounded(abs(pay.rate), 2)
        back = f"{way.before} - {way.after}" if pay.rate > 0 else f"{way.after} - {way.before}"
        words = f"for each unit that {way.name} goes back on what {pay.term!r} paid for, charge #"
        csharp = f"Mathf.Max(0f, {'lastValue - value' if pay.rate > 0 else 'value - lastValue'})"
        amounts = [-rate, -_rounded(1.2 * rate, 2)]
        yield Edit("undoing", f"# * ({back}).clip(min=0)", words, 0.6, amounts, "sum", csharp, way.name)


def _time_and_endings(stake: float) -> Iterator[Edit]:
    for sign, verb in ((-1, "charge"), (1, "pay")):
        yield Edit("ending", "# * t.terminated", f"for any ending, {verb} #", 1.35, _prices(stake, 1, [sign]))
        yield Edit("each step", "#", f"for each step, {verb} #", 1.3, _prices(stake, 40, [sign]))


def _options(exploit: Episodes, steps: Transitions, wanted: Transitions, stake: float) -> Iterator[Edit]:
    spec = exploit.spec.action_spec
    for branch, size in enumerate(spec.discrete_branches):
        ours, theirs = (
            np.bincount(one.actions.discrete[:, branch], minlength=size) / len(one) for one in (steps, wanted)
        )
        for option in np.flatnonzero((theirs < 0.1) & (ours > 3 * theirs + 0.02)).tolist():
            code, uses = (
                f"# * (t.actions.discrete[:, {branch}] == {option})",
                ours[option] * len(steps) / len(exploit),
            )
            words = f"for each {option_title(spec, branch, option)!r}, charge #"
            csharp = f"actions.DiscreteActions[{branch}] == {option}?"
            yield Edit("choice", code, words, 1.2, _prices(stake, min(uses, 40)), csharp=csharp)


def _by_quantity(
    way: Quantity, steps: Transitions, wanted: Transitions, counts: tuple[int, int], stake: float
) -> Iterator[Edit]:
    ours, theirs = way.of(steps.next_obs), way.of(wanted.next_obs)
    gap = (theirs - way.of(wanted.obs)).sum() / counts[1] - (ours - way.of(steps.obs)).sum() / counts[0]
    spread = np.concatenate([ours, theirs]).std()
    if abs(gap) > 0.5 * spread:
        change = f"{way.after} - {way.before}" if gap > 0 else f"{way.before} - {way.after}"
        words = f"as a potential, for each unit that {way.name} {'rises' if gap > 0 else 'falls'}, pay #"
        csharp, prices = (
            "(value - lastValue)" if gap > 0 else "(lastValue - value)",
            _prices(stake, abs(gap), [1]),
        )
        yield Edit("potential", f"# * ({change})", words, 1.4, prices, "sum", csharp, way.name)
    places = {
        "ending": (ours[steps.terminated], theirs[wanted.terminated], " * t.terminated", "an ending", 1.3),
        "place": (ours, theirs, "", "each step", 1.6),
    }
    for term, (seen, allowed, when, words, cost) in places.items():
        for sign, side in ((1, ">"), (-1, "<")) if len(seen) and len(allowed) else ():
            edge = np.quantile(sign * allowed, 0.99)
            beyond = sign * seen[sign * seen > edge + 0.1 * spread]
            if len(beyond) >= counts[0] / 4:
                middle = sign * (edge + np.quantile(beyond, 0.2)) / 2
                near = (_rounded(middle, digits) for digits in range(1, 9))
                limit = next((one for one in near if abs(one - middle) < (sign * middle - edge) / 2), middle)
                yield Edit(
                    term,
                    f"# * ({way.after} {side} {limit:g}){when}",
                    f"for {words} with {way.name} {side} {limit:g}, charge #",
                    cost,
                    _prices(stake, min(max(len(beyond) / counts[0], 1), 40)),
                    csharp=f"value {side} {limit:g}f?",
                    quantity=way.name,
                )
