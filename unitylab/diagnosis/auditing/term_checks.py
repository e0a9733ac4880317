"""An audit's checks of terms, bounds, imitation and pace."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from unitylab.data.episodes import Episodes, trajectories_of
from unitylab.data.findings import Finding, earned, standard_error
from unitylab.data.gallery import Strategy
from unitylab.data.protocols import Imitating
from unitylab.data.statistics.endings import end_by_reaching
from unitylab.data.statistics.payments import weights_paid
from unitylab.data.text import counted
from unitylab.diagnosis.auditing.incentives import Bar
from unitylab.diagnosis.judging.players import IDLE

_SWAMPED = 0.002  # of the range of returns


def no_signal(explored: Episodes) -> Iterator[Finding]:
    returns = explored.returns
    size = max((np.abs(episode.rewards).sum() for episode in explored), default=0)  # which sets the rounding
    if len(returns) > 1 and np.ptp(returns) <= 1e-6 * size:
        yield Finding(
            "no_signal",
            f"Idle, random and constant play all earned {returns[0]:.3g}, in every one of "
            f"{counted(len(returns), 'episode')}. So {_chance(len(returns))} of episodes tell an exploring "
            "agent anything.",
            "Pay for progress, start nearer the goal with a curriculum, or add ul.Curiosity() or "
            "ul.GAIL(demos).",
            explored,
            is_flaw=False,
        )


def weak_terms(everything: Episodes, spread: float, any_meant: bool) -> Iterator[Finding]:
    """`spread` is the range of returns in ordinary play. An exploit's would swamp every other term."""
    names = everything.term_names()
    sizes = {
        name: np.array([np.abs(episode.terms.get(name, 0)).sum(dtype=np.float64) for episode in everything])
        for name in names
    }
    for name, size in sizes.items():
        if not size.any() and name != "other":
            among = "with meant ones among them" if any_meant else "though none is known to be as meant"
            yield Finding(
                "dead_term",
                f"The term {name!r} was 0 throughout {counted(len(everything), 'episode')}, {among}. It "
                f"fires in {_chance(len(everything))} of such episodes.",
                "Check the code that pays it, and its weight. If it marks a rare mishap, it may be fine.",
                everything,
                is_flaw=False,
            )
        elif size.any() and size.max() < _SWAMPED * spread:
            yield Finding(
                "swamped_term",
                f"The term {name!r} came to at most {size.max():.2g} in any of "
                f"{counted(len(everything), 'episode')} (on average {size.mean():.2g} ± "
                f"{size.std() / math.sqrt(len(size)):.1g}), while returns differed by {spread:.3g}.",
                f"If it should matter, {_boost(everything, name, 0.05 * spread / size.max())}. Otherwise "
                "remove it.",
                Episodes([everything[int(index)] for index in np.argsort(-size)[:10]], name=everything.name),
                is_flaw=False,
            )


def redundant_terms(everything: Episodes) -> Iterator[Finding]:
    paid = trajectories_of(everything).moves.terms
    varying = [name for name, values in paid.items() if np.ptp(values) and np.count_nonzero(values) >= 20]
    for first, second in itertools.combinations(varying, 2):
        is_together = np.array_equal(paid[first] != 0, paid[second] != 0)
        if is_together and np.corrcoef(paid[first], paid[second])[0, 1] > 0.999:
            factor = paid[second].std() / paid[first].std()
            yield Finding(
                "redundant_terms",
                f"Over {counted(len(paid[first]), 'step')}, {second!r} rose and fell with {first!r}, by "
                f"{factor:.2g} times as much.",
                "One thing may be paid for twice.",
                everything,
                is_flaw=False,
            )


def risk_tolerance(strategies: Sequence[Strategy], bar: Bar | None) -> dict[str, str]:
    """The chance of failing at which trying and doing nothing pay the same."""
    idle = [one for one in strategies if one.player == IDLE and one.share == 1 and not one.typical.terminated]
    failures = [one for one in strategies if one.opinion is False and one.typical.terminated]
    if not (bar and idle and failures and idle[0].opinion is False):
        return {}
    failure = max(failures, key=lambda one: len(one.episodes))
    if not failure.worth < idle[0].worth < bar.worth:
        return {}
    chance = (bar.worth - idle[0].worth) / (bar.worth - failure.worth)
    return {"risk": f"trying beats idling even if {chance:.0%} of tries turn out as “{failure.name}”"}


def _boost(episodes: Episodes, term: str, factor: float) -> str:
    """A new weight replaces the one in force, so the advice must allow for that one."""
    weights = weights_paid(episodes)
    if weights is None:
        return f"make it about {_roughly(factor)} times as large"
    return f"try a weight near {_roughly(factor * weights.get(term, 1))}"


def _roughly(value: float) -> str:
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")


def out_of_bounds(everything: Episodes, low: float, high: float) -> Iterator[Finding]:
    def breaks(total: float) -> bool:
        return not low - 1e-5 * abs(low) <= total <= high + 1e-5 * abs(high)  # with room for float32 sums

    broken = everything.filter(lambda episode: breaks(episode.total_reward))
    if broken:
        yield Finding(
            "out_of_bounds",
            f"{len(broken):,} of {counted(len(everything), 'episode')} broke the bounds {low:g} to {high:g}, "
            f"with returns from {broken.returns.min():.4g} to {broken.returns.max():.4g}.",
            "Open one to see which term did it. A reward may be paid more often than was meant.",
            broken,
        )


def imitation_bias(signals: Iterable[object]) -> Iterator[Finding]:
    for signal in signals:
        if not isinstance(signal, Imitating) or signal.sign in (None, "neutral") or not signal.strength:
            continue
        demos, pays_to_last = signal.demos, (signal.sign == "positive") == (signal.strength > 0)
        if pays_to_last == end_by_reaching(demos):
            effect = "lasting, but most" if pays_to_last else "ending soon, but at most half"
            yield Finding(
                "imitation_bias",
                f"GAIL's reward is always {'positive' if pays_to_last else 'negative'}, so it pays for "
                f"{effect} of the {counted(len(demos), 'demonstration')} end by reaching something "
                f"({sum(episode.terminated for episode in demos)} end by themselves).",
                f"Use ul.GAIL(demos, sign={'negative' if pays_to_last else 'positive'!r}).",
                demos,
            )


def pace_dependent(fast: Episodes, real_time: Episodes) -> Iterator[Finding]:
    gap, noise = (
        abs(fast.mean_return - real_time.mean_return),
        math.hypot(standard_error(fast), standard_error(real_time)),
    )
    if gap > 4 * noise + 0.01 * max(abs(fast.mean_return), abs(real_time.mean_return)):
        yield Finding(
            "pace_dependent",
            f"The same policy earns {earned(fast)} with train_mode=True, and {earned(real_time)} in real "
            "time.",
            "Look for game logic in Update() or on the wall clock, and move it to FixedUpdate().",
            fast + real_time,
        )


def _chance(trials: int) -> str:
    """How often something that never happened in `trials` tries may still happen: the rule of three."""
    return f"under {_roughly(min(100.0, 300 / trials))}% (95% confidence)"
