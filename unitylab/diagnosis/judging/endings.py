"""Telling endings apart by what is paid on an episode's last step."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from unitylab.data.episodes import Episode

Signature = tuple[tuple[str, bool], ...]  # each term that marked an ending, and whether it was a gain
_JUMP = 2.5  # times nearly any other step's reward


class Endings:
    def __init__(self, episodes: Sequence[Episode]) -> None:
        last, earlier = set(), set()
        for episode in episodes:
            body = slice(-1 if episode.terminated else None)
            last |= {name for name, paid in episode.terms.items() if episode.terminated and paid[-1]}
            earlier |= {name for name, paid in episode.terms.items() if paid[body].any()}
        self.terms = sorted(last - earlier - {"other", "custom"})  # paid at endings alone
        rewards = np.concatenate([[0], *(episode.rewards[:-1] for episode in episodes)])
        self._wage = float(np.median(rewards))
        unusual = rewards - self._wage
        self._least_jump = max(_JUMP * float(np.quantile(abs(unusual), 0.9)), abs(self._wage) / 2)
        # An agent may happen to eat on the step that it dies. An ending's own pay is larger, or no chance.
        jumps = np.array([self._jump(episode) for episode in episodes if episode.terminated])
        self._signs = {
            sign
            for sign in (1, -1)
            if (sign * jumps > 0).any()
            and (
                np.max(sign * jumps) > 1.5 * np.max(sign * rewards)
                or np.mean(sign * jumps > 0) > 0.02 + 3 * np.mean(sign * unusual > self._least_jump)
            )
        }

    def pay(self, episode: Episode) -> float:
        """What the ending itself paid, or 0 if its step was like any other."""
        if not episode.terminated:
            return 0.0
        if self.terms:
            return float(sum(episode.terms[name][-1] for name in self.terms if name in episode.terms))
        return jump if np.sign(jump := self._jump(episode)) in self._signs else 0.0

    def _jump(self, episode: Episode) -> float:
        last, lately = float(episode.rewards[-1]), episode.rewards[-4:-1]
        usual = self._wage, float(np.median(lately)) if len(lately) else self._wage
        # Withholding a wage is no payment, and neither is sparing a cost.
        return last if all(np.sign(last) * (last - one) > self._least_jump for one in usual) else 0.0

    def signature(self, episode: Episode) -> Signature:
        if not (episode.terminated and self.terms):
            return (("", pay > 0),) if (pay := self.pay(episode)) else ()
        paid = {name: episode.terms[name][-1] for name in self.terms if name in episode.terms}
        return tuple((name, bool(amount > 0)) for name, amount in paid.items() if amount)

    def in_words(self, episode: Episode) -> str:
        if not episode.terminated:
            return "goes on until it is cut off"
        marks = [name or ("a gain" if gain else "a cost") for name, gain in self.signature(episode)]
        return f"ends with {' and '.join(marks)}" if marks else "ends"
