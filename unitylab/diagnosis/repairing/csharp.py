"""A repair in terms of a Unity game's own `AddReward` calls."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from unitylab.data.shaping import GROUP, Shaping
from unitylab.diagnosis.repairing.edits import Change

_IN_PLACE = ("weight", "part", "cap")
_WHEN = {
    "decision": "Once for each decision. With a Decision Period above 1, OnActionReceived runs more often.",
    "ending": "Just before each EndEpisode().",
}


def csharp_for(changes: Sequence[Change], base: Shaping) -> str:
    under = [f"// On top of what env.set_reward adds ({_text(str(base))}), which the game needs too."]
    # A field of its own for each change.
    lines = [line for at, one in enumerate(changes) for line in _lines(one, f"paid{at + 1 if at else ''}")]
    replaces = any(one.edit.kind in _IN_PLACE and one.edit.term != GROUP for one in changes)
    keeping = ["// Where the game pays by SetReward, keep SetReward."] * replaces
    return "\n".join([*under * bool(base), *lines, *keeping])


def _lines(change: Change, paid: str) -> list[str]:
    edit, amount = change.edit, f"{change.amount:g}f"
    if edit.kind in _IN_PLACE:
        calls = "each plain AddReward(amount)" if edit.term == "other" else _pay(edit.term, "amount")[:-1]
        if edit.kind == "cap":
            return [
                f"// In place of {calls}. Set the field {paid} to 0 in OnEpisodeBegin.",
                f"amount = Mathf.Min(amount, {amount} - {paid});",
                f"{paid} += Mathf.Max(amount, 0f);",
                _pay(edit.term, "amount"),
            ]
        only = f", for the {edit.csharp} only" * bool(edit.csharp)
        return [f"// In place of {calls}{only}:", _pay(edit.term, f"{amount} * amount")]
    about = [f"// value is {_text(edit.quantity)}, as the agent observes it."] * bool(edit.quantity)
    keeping = ["lastValue = value;  // also in OnEpisodeBegin"] * ("lastValue" in edit.csharp)
    test, _, factor = edit.csharp.rpartition("?")
    paying = _pay(edit.term, f"{amount} * {factor}" if factor else amount)
    when = _WHEN["ending" if "t.terminated" in edit.code else "decision"]
    return [f"// {when}", *about, f"if ({test}) {paying}" if test else paying, *keeping]


def _pay(term: str, amount: str) -> str:
    if term == GROUP:
        return f"group.AddGroupReward({amount});"
    # JSON's escapes are C#'s too.
    return f"AddReward({amount});" if term == "other" else f"this.AddReward({json.dumps(term)}, {amount});"


def _text(words: str) -> str:
    """C# ends a comment at more characters than a newline."""
    return re.sub(r"[\r\n\x85\u2028\u2029]", " ", words)
