"""`ul.load`: from a saved file back to a model."""

from __future__ import annotations

import copy
import os
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from unitylab.data.actions import ActionTuple
from unitylab.data.errors import FileFormatError, UsageError
from unitylab.data.shaping import Shaping
from unitylab.data.specs import BehaviorSpec
from unitylab.envs.environment import Environment
from unitylab.training.archive import read_archive
from unitylab.training.bc import BC
from unitylab.training.cloning import Cloning
from unitylab.training.curriculum import Curriculum
from unitylab.training.model import Model
from unitylab.training.ppo import PPO
from unitylab.training.rewards.curiosity import Curiosity
from unitylab.training.rewards.extrinsic import Extrinsic
from unitylab.training.rewards.gail import GAIL
from unitylab.training.rewards.mix import checked_signals
from unitylab.training.rewards.rnd import RND
from unitylab.training.rewards.signal import RewardSignal
from unitylab.training.sac import SAC
from unitylab.training.tensors import check_device

_LEARNERS = {"PPO": PPO, "SAC": SAC}
_SIGNALS: dict[str, Any] = {kind.__name__: kind for kind in (Extrinsic, GAIL, Curiosity, RND)}
_DAMAGE = (zipfile.BadZipFile, EOFError, LookupError, ValueError, TypeError, AttributeError, RuntimeError)
_SPARE_BYTES = 2**22  # for networks, beyond what the file's size accounts for


class _WrongSignalsError(UsageError):
    pass


def load(
    path: str | os.PathLike[str],
    env: Environment | None = None,
    *,
    rewards: Iterable[RewardSignal] | None = None,
    device: str | torch.device = "auto",
) -> Model:
    """The model that `model.save(path)` wrote, ready to go on learning in `env`.

    A save holds no code, so pass reward signals of your own again in `rewards`. They get back their saved
    state, strength and gamma, and the settings that you leave out. Any others that you pass are added.
    """
    file, given = Path(path).expanduser(), [] if rewards is None else checked_signals(rewards)
    check_device(device)
    if not file.is_file():
        raise FileFormatError(
            f"There is no file {file.absolute()}. Give the path that model.save() was given."
        )
    try:
        model = _rebuild(read_archive(file), file.stat().st_size, given, device)
    except _WrongSignalsError:
        raise
    except (*_DAMAGE, OSError, OverflowError) as error:
        if file.suffix.lower() == ".onnx":
            raise FileFormatError(
                f"{file} is not a saved model. An exported policy cannot go on learning; to run it, use "
                "ul.OnnxPolicy(path)."
            ) from error
        raise FileFormatError(
            f"{file} is damaged, or is not a unitylab model ({error!s:.200}). "
            "Use another copy, or a file that model.save() wrote."
        ) from error
    if env is not None:
        model.env = env
    return model


def _rebuild(
    state: dict[str, Any], file_size: int, given: list[RewardSignal], device: str | torch.device
) -> Model:
    shared = {"network": state["network"], "device": device, **state["hyperparameters"]}
    allowance = _Allowance(2 * file_size + _SPARE_BYTES)
    if state["kind"] == "BC":
        if given:
            raise _WrongSignalsError("This is a BC model, which learns from no rewards. Leave rewards= out.")
        with allowance:
            cloned = BC(state["demos"], **shared)
            cloned._restore(state)
        return cloned
    signals, cloning, curriculum = _signals(state["signals"], given), state["cloning"], state["curriculum"]
    with allowance, _Absent(state["behavior"], state["spec"]) as stand_in:
        model = _LEARNERS[state["kind"]](
            stand_in,
            rewards=[signal for signal in signals if not any(signal is one for one in given)] or None,
            cloning=cloning and Cloning(cloning["demos"], **cloning["settings"]),
            curriculum=curriculum and Curriculum(curriculum),
            **shared,
        )
        model._restore(state)
    try:  # last, so that a damaged file leaves the user's own signals alone
        model.rewards = signals
        model.rewards.restore(state["signals"])
    except _DAMAGE as error:
        if not given:
            raise
        raise _WrongSignalsError(
            f"The signals could not take back their saved state ({error!r:.200}). Pass signals that are "
            "made as they were when the model was saved."
        ) from error
    model._rng.bit_generator.state = state["random"]  # setting them up drew from it
    return model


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
        raise _WrongSignalsError(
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
    if isinstance(signal, Extrinsic) and entry.get("term_weights") and not signal.shaping.weights:
        signal = copy.copy(signal)
        signal.shaping = Shaping(signal.shaping.fn, entry["term_weights"])
    elif type(signal) in (GAIL, Curiosity, RND) and entry["arguments"] and (own := signal._arguments()):
        demos = {name: value for name, value in own.items() if name == "demos"}
        defaults = type(signal)(**demos)._arguments() or {}
        left_out = {
            name: entry["arguments"][name] for name in own.keys() - demos if own[name] == defaults[name]
        }
        if any(own[name] != value for name, value in left_out.items()):
            signal = type(signal)(**own | left_out)
    return signal


class _Allowance(TorchFunctionMode):
    """Refuses to make more weights than the file could fill, whatever sizes it declares."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self._bytes_left = size

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in (torch.empty, torch.zeros, torch.ones, torch.full, torch.rand, torch.randn):
            self._bytes_left -= func(*args, **{**kwargs, "device": "meta"}).nbytes
            if self._bytes_left < 0:
                raise ValueError("it declares networks larger than the weights that it holds")
        return func(*args, **kwargs)


class _Absent(Environment):
    """Has only a spec, which is all that making a model takes."""

    def __init__(self, behavior: str, spec: BehaviorSpec) -> None:
        super().__init__()
        self.add_behavior(behavior, spec)

    def on_reset(self, seed: int | None) -> None:
        return None

    def on_step(self, actions: Mapping[str, ActionTuple]) -> None:
        return None
