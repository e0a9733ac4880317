"""From changes to the `set_reward` call that makes them, and from that call to the reward."""

from __future__ import annotations

import keyword
from collections.abc import Mapping, Sequence

from unitylab.data.reward_parts import Cap, Layers, OnTop
from unitylab.data.shaping import Shaping
from unitylab.diagnosis.judging.quantities import evaluated
from unitylab.diagnosis.repairing.edits import Change, quoted


class _Listener:
    """Stands for `env` while a proposal's code is run, and `ul` too."""

    Cap, OnTop = Cap, OnTop

    def __init__(self, base: Shaping) -> None:
        self._base = base

    def set_reward(self, fn: object = None, /, **weights: float) -> Shaping:
        return fn.over(self._base) if isinstance(fn, OnTop) else Shaping(fn, weights)  # type: ignore[arg-type]


def shaping_from(call: str, base: Shaping) -> Shaping:
    """What this call would set in an environment that pays `base`."""
    listener = _Listener(base)
    return evaluated(call, env=listener, ul=listener)


def call_for(changes: Sequence[Change], base: Shaping) -> str:
    """The `set_reward` call that makes these changes to `base`."""
    if base.fn is None and all(one.edit.kind == "weight" for one in changes):
        weights = {one.edit.term: one.amount * base.weights.get(one.edit.term, 1) for one in changes}
        return f"env.set_reward({_keywords({**base.weights, **weights})})"
    arguments, entries = ["t"], ["**t.terms"]
    for one in changes:
        name, code = quoted(one.edit.term), one.code
        if one.edit.kind == "cap":
            arguments.append(f"cap{len(arguments)}=ul.Cap({name}, {code})")
            code = f"cap{len(arguments) - 1}(t)"
        entries.append(f"{name}: {code}")
    function = f"lambda {', '.join(arguments)}: {{\n" + "".join(f"    {entry},\n" for entry in entries) + "}"
    if base.fn is None:
        return f"env.set_reward({', '.join(filter(None, [function, _keywords(base.weights)]))})"
    earlier = len(base.fn.layers) if isinstance(base.fn, Layers) else 0
    return f"env.set_reward(ul.OnTop({function}" + f', name="repair {earlier + 1}"' * bool(earlier) + "))"


def _keywords(weights: Mapping[str, float]) -> str:
    amounts = {name: f"{weight + 0.0:.10g}" for name, weight in weights.items()}
    if all(name.isascii() and name.isidentifier() and not keyword.iskeyword(name) for name in amounts):
        return ", ".join(f"{name}={amount}" for name, amount in amounts.items())
    return "**{" + ", ".join(f"{quoted(name)}: {amount}" for name, amount in amounts.items()) + "}"
