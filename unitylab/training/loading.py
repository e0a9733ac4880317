"""`ul.load`: from a saved file back to a model."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable
from typing import Any

import torch

from unitylab.data.errors import UsageError
from unitylab.data.shaping import Shaping
from unitylab.envs.environment import Environment
from unitylab.envs.stand_in import StandIn
from unitylab.training.algorithms.bc import BC
from unitylab.training.algorithms.poca import POCA
from unitylab.training.algorithms.ppo import PPO
from unitylab.training.algorithms.sac import SAC
from unitylab.training.curriculum import Curriculum
from unitylab.training.devices import check_device, keeping_grad_mode
from unitylab.training.imitation.cloning import Cloning
from unitylab.training.learner import Learner
from unitylab.training.networks.actor import Actor
from unitylab.training.rewards.curiosity import Curiosity
from unitylab.training.rewards.extrinsic import Extrinsic
from unitylab.training.rewards.gail import GAIL
from unitylab.training.rewards.mix import checked_signals
from unitylab.training.rewards.rnd import RND
from unitylab.training.rewards.signal import RewardSignal
from unitylab.training.saving.archive import DAMAGE, opened, require_backed
from unitylab.training.saving.starting import with_encoder
from unitylab.training.saving.state import MissingCodeError, layout_of, parts_of, require_layout, restore
from unitylab.training.self_play.pool import Pool, SelfPlay
from unitylab.training.settings import Network

_ALGORITHMS: dict[str, Any] = {kind.__name__: kind for kind in (PPO, POCA, SAC, BC, Learner)}
_SIGNALS: dict[str, Any] = {kind.__name__: kind for kind in (Extrinsic, GAIL, Curiosity, RND)}


def load(
    path: str | os.PathLike[str],
    env: Environment | None = None,
    *,
    rewards: Iterable[RewardSignal] | None = None,
    cls: type[Learner] | None = None,
    network: Network | None = None,
    device: str | torch.device = "auto",
) -> Learner:
    """The model that `model.save(path)` wrote, ready to go on learning in `env`.

    A save holds no code, so pass your own again: a subclass as `cls`, an encoder in `network`, and signals in
    `rewards`. Those get back their state, strength and gamma, and the settings that you leave out. Any other
    signals are added.
    """
    given = [] if rewards is None else checked_signals(rewards)
    check_device(device)
    with keeping_grad_mode(), opened(path, sound=MissingCodeError) as (state, size):
        require_backed(lambda: _declared_weights(state), size)
        kind, signals = _class_for(state, cls), _signals(state["signals"], given)
        if given and kind.offline:
            raise MissingCodeError("This is a BC model, which learns from no rewards. Leave rewards= out.")
        model = _made(kind, state, _network_for(state, network), device)
        model.cloning = state["cloning"] and Cloning(
            state["cloning"]["demos"], **state["cloning"]["settings"]
        )
        model.curriculum = state["curriculum"] and Curriculum(state["curriculum"])
        model.plays_all_teams = bool(state.get("plays_all_teams"))
        model.pool = Pool(model, SelfPlay(**state["self_play"])) if state.get("self_play") else None
        if state["layout"]:  # a class that the user chose may have other parts
            parts = (parts_of(model).keys() & state["parts"].keys()) if cls else state["parts"]
            require_layout(
                *(
                    {path: words for path, words in one.items() if path.partition(".")[0] in parts}
                    for one in (state["layout"], layout_of(model))
                )
            )
        try:
            restore(model, state)
            # Last, so that a damaged file leaves the user's own signals alone.
            model.rewards = signals
            model.rewards.restore(state["signals"])
        except DAMAGE as error:
            if not (given or cls):
                raise
            raise MissingCodeError(
                f"The {'signals' if given else 'class'} could not take back the saved state "
                f"({error!r:.200}). Pass what the model had when it was saved, made in the same way."
            ) from error
        model.rng.bit_generator.state = state["random"]  # setting up the signals drew from it
    model.forget_env()
    if env is not None:
        model.env = env
    return model


def _class_for(state: dict[str, Any], cls: type[Learner] | None) -> Any:
    stock = _ALGORITHMS[state["kind"]]
    if cls is None and state["subclass"]:
        raise MissingCodeError(
            f"This model is a {state['subclass']}, a class of your own, and a save holds no code. "
            f"Pass it again: ul.load(path, env, cls={state['subclass']})."
        )
    if cls is not None and not (isinstance(cls, type) and issubclass(cls, stock)):
        raise MissingCodeError(f"cls must be ul.{stock.__name__} or a subclass of it, not {cls!r:.80}.")
    return cls or stock


def _network_for(state: dict[str, Any], given: Network | None) -> Network:
    if not isinstance(given, Network | None):
        raise MissingCodeError(f"network must be a ul.Network(…), not {given!r:.80}.")
    try:
        return with_encoder(state["network"], given)
    except UsageError as error:
        raise MissingCodeError(str(error)) from None


def _made(kind: Any, state: dict[str, Any], network: Network, device: str | torch.device) -> Learner:
    source = state["demos"] if kind.offline else StandIn(state["behavior"], state["spec"])
    known = kind.hyperparameter_class.with_defaults(kind.defaults).model_fields
    saved = {name: value for name, value in state["hyperparameters"].items() if name in known}
    if kind in _ALGORITHMS.values() and not (network.encoder or state["subclass"]):
        model = kind(source, network=network, device=device, **saved)
    else:
        model = _made_by_own_code(kind, source, network, device, saved)
    if state["own_encoder"] and not model.network.encoder:
        raise MissingCodeError(
            "This model has an encoder of your own, and a save holds no code. Pass it again: "
            "ul.load(path, env, network=ul.Network(encoder=…))."
        )
    model.behavior, model.hyperparameters = state["behavior"], model.hyperparameters.changed(**saved)
    return model


def _made_by_own_code(
    kind: Any, source: Any, network: Network, device: Any, saved: dict[str, Any]
) -> Learner:
    """A subclass's constructor may fix some of these itself, or not take them."""
    fixed = {name: saved[name] for name in kind.fixed_hyperparameters}
    most = {"network": network, "device": device, **fixed}
    for options in (most | saved, most, fixed, {"network": network}, {}):
        try:
            return kind(source, **options)
        except DAMAGE as error:
            failure = error
    raise MissingCodeError(
        f"{kind.__name__}(env) failed with {failure!r:.200}. "
        "To be loaded, it needs defaults for its other arguments."
    ) from failure


def _declared_weights(state: dict[str, Any]) -> Any:
    """Those that the file's settings would have us make."""
    spec, parts = state["spec"], []
    if state["kind"] in ("PPO", "POCA", "SAC") and not state["own_encoder"]:
        fixed = {
            name: state["hyperparameters"][name] for name in _ALGORITHMS[state["kind"]].fixed_hyperparameters
        }
        model = _ALGORITHMS[state["kind"]](
            StandIn("", spec), network=state["network"], device="meta", **fixed
        )
        parts += [network.state_dict() for network in model.networks().values()]
    elif not state["own_encoder"]:
        parts.append(Actor(spec, state["network"]).state_dict())
    for entry in state["signals"]:
        if entry["arguments"] and "network" in entry["arguments"]:
            signal = _SIGNALS[entry["kind"]](**entry["arguments"])
            signal.setup(spec, 0, torch.device("meta"))
            parts.append(signal.networks.state_dict())
    return {
        f"{number}.{name}": weights for number, part in enumerate(parts) for name, weights in part.items()
    }


def _signals(saved: list[dict[str, Any]], given: list[RewardSignal]) -> list[RewardSignal]:
    """For each saved signal, the first given one of its class or else a new built-in one; then the rest."""
    signals, spare, missing = {}, list(given), []
    # Those that cannot be made again choose first.
    for place, entry in sorted(enumerate(saved), key=lambda pair: pair[1]["arguments"] is not None):
        match = next((index for index, one in enumerate(spare) if _stands_for(one, entry)), None)
        if match is not None:
            signals[place] = _with_saved_settings(spare.pop(match), entry)
        elif entry["arguments"] is not None:
            signals[place] = _SIGNALS[entry["kind"]](**entry["arguments"])
        else:
            missing.append("Extrinsic(fn=…)" if entry["kind"] == "Extrinsic" else f"{entry['kind']}(…)")
    if missing:
        raise MissingCodeError(
            "This model learned from reward signals with code of your own, and a save holds no code. "
            f"Pass them again: ul.load(path, env, rewards=[{', '.join(missing)}])."
        )
    return [signals[place] for place in range(len(saved))] + spare


def _stands_for(signal: RewardSignal, entry: dict[str, Any]) -> bool:
    if type(signal) is Extrinsic and entry["arguments"] is None and signal.shaping.fn is None:
        return False  # the saved one had a function
    return bool(type(signal).__name__ == entry["kind"])


def _with_saved_settings(signal: RewardSignal, entry: dict[str, Any]) -> RewardSignal:
    """Settings left at their defaults take the saved values. In a copy, as the user may pass it again."""
    if isinstance(signal, Extrinsic) and entry["term_weights"] and not signal.shaping.weights:
        signal = copy.copy(signal)
        signal.shaping = Shaping(signal.shaping.fn, entry["term_weights"])
    elif type(signal) in (GAIL, Curiosity, RND) and entry["arguments"] and (own := signal.arguments()):
        demos = {name: value for name, value in own.items() if name == "demos"}
        defaults = type(signal)(**demos).arguments() or {}
        left_out = {
            name: entry["arguments"][name] for name in own.keys() - demos if own[name] == defaults[name]
        }
        if any(own[name] != value for name, value in left_out.items()):
            signal = type(signal)(**own | left_out)
    return signal
