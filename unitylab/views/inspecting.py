"""`ul.inspect`: from whatever is to be looked into, to the view for it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from unitylab.data.episodes import Episode, Episodes
from unitylab.data.errors import UsageError
from unitylab.data.history import History
from unitylab.data.opinions import Opinionated
from unitylab.data.protocols import PolicyLike, PolicySource
from unitylab.envs.environment import Environment
from unitylab.views.inspector import Condition, Inspector
from unitylab.views.pilot import Pilot
from unitylab.views.replay import Reel, Replay
from unitylab.views.sensors import Labels, labelled
from unitylab.views.training import HistoryView


def inspect(
    env_or_episodes: Any,
    policy: PolicyLike | Mapping[str, PolicyLike] | None = None,
    *,
    labels: Labels | None = None,
    until: Condition | None = None,
) -> Inspector | Replay | HistoryView:
    """See what each agent sees: in a live environment, in recorded episodes, or along a model's training.

    `policy` acts when you press Step: "random" (the default), "idle", "expert", a model or a function, or a
    dict of those by behaviour. A model also shows its action probabilities, values and rewards.
    `labels` names a sensor's values: `{"VectorSensor_size2": ["x", "z"]}`. `until` is a breakpoint for Play.
    """
    subject = env_or_episodes
    if isinstance(subject, Environment):
        return Inspector(Pilot(subject, "random" if policy is None else policy), labels or {}, until)
    if until is not None:
        raise UsageError(
            "A breakpoint needs a live environment. To search recordings, use episodes.filter(fn)."
        )
    history = getattr(subject, "history", subject)
    if isinstance(history, History):
        return HistoryView(getattr(subject, "behavior", "Training"), history, labels or {})
    episodes = Episodes([subject]) if isinstance(subject, Episode) else getattr(subject, "episodes", subject)
    if not isinstance(episodes, Episodes):
        raise UsageError(f"Inspect an environment, episodes or a model, not {subject!r:.80}.")
    if not episodes:
        raise UsageError("There are no episodes here to inspect.")
    if policy is not None and not (isinstance(policy, Opinionated) and isinstance(policy, PolicySource)):
        raise UsageError(
            "Recorded episodes have their actions already. Pass a model, for its opinion, or nothing."
        )
    if policy is not None:
        policy.as_policy(episodes.spec, deterministic=True, seed=0)  # raises if it does not fit
    described = labelled({"": episodes.spec}, labels or {})[""]
    return Replay(episodes.name, Reel(episodes, described, policy))
