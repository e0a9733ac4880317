"""`ul.load`: from a saved file back to a model."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch

from unitylab.data.actions import ActionTuple
from unitylab.data.errors import FileFormatError, UsageError
from unitylab.data.specs import BehaviorSpec
from unitylab.envs.environment import Environment
from unitylab.training.archive import read_archive
from unitylab.training.bc import BC
from unitylab.training.cloning import Cloning
from unitylab.training.curriculum import Curriculum
from unitylab.training.model import Model
from unitylab.training.ppo import PPO
from unitylab.training.rewards.extrinsic import Extrinsic
from unitylab.training.rewards.gail import GAIL
from unitylab.training.rewards.mix import checked_signals
from unitylab.training.rewards.signal import RewardSignal
from unitylab.training.sac import SAC
from unitylab.training.tensors import check_device

_LEARNERS = {"PPO": PPO, "SAC": SAC}
_SIGNALS: dict[str, Any] = {kind.__name__: kind for kind in (Extrinsic, GAIL)}
_DAMAGE = (zipfile.BadZipFile, EOFError, LookupError, ValueError, TypeError, AttributeError, RuntimeError)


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
    state, strength and gamma. Any others that you pass are added.
    """
    file, given = Path(path).expanduser(), [] if rewards is None else checked_signals(rewards)
    check_device(device)
    if not file.is_file():
        raise FileFormatError(
            f"There is no file {file.absolute()}. Give the path that model.save() was given."
        )
    try:
        model = _rebuild(read_archive(file), given, device)
    except _WrongSignalsError:
        raise
    except (*_DAMAGE, OSError) as error:
        hint = " To run an exported policy, use ul.OnnxPolicy." if file.suffix == ".onnx" else ""
        raise FileFormatError(
            f"{file} is damaged, or is not a unitylab model ({error!s:.200}).{hint}"
        ) from error
    if env is not None:
        model.env = env
    return model


def _rebuild(state: dict[str, Any], given: list[RewardSignal], device: str | torch.device) -> Model:
    shared = {"network": state["network"], "device": device, **state["hyperparameters"]}
    if state["kind"] == "BC":
        if given:
            raise _WrongSignalsError("This is a BC model, which learns from no rewards. Leave rewards= out.")
        model: Model = BC(state["demos"], **shared)
    else:
        cloning, curriculum = state["cloning"], state["curriculum"]
        with _Absent(state["behavior"], state["spec"]) as stand_in:
            model = _LEARNERS[state["kind"]](
                stand_in,
                rewards=_signals(state["signals"], given),
                cloning=cloning and Cloning(cloning["demos"], **cloning["settings"]),
                curriculum=curriculum and Curriculum(curriculum),
                **shared,
            )
    model._restore(state)
    return model


def _signals(saved: list[dict[str, Any]], given: list[RewardSignal]) -> list[RewardSignal]:
    """For each saved signal, the first given one of its class or else a new built-in one; then the rest."""
    signals, spare, missing = [], list(given), []
    for entry in saved:
        match = next((index for index, one in enumerate(spare) if type(one).__name__ == entry["kind"]), None)
        if match is not None:
            signals.append(spare.pop(match))
        elif entry["arguments"] is not None:
            signals.append(_SIGNALS[entry["kind"]](**entry["arguments"]))
        else:
            missing.append(f"{entry['kind']}(…)")
    if missing:
        raise _WrongSignalsError(
            "This model learned from reward signals with code of your own, and a save holds no code. "
            f"Pass them again: ul.load(path, env, rewards=[{', '.join(missing)}])."
        )
    return signals + spare


class _Absent(Environment):
    """Has only a spec, which is all that making a model takes."""

    def __init__(self, behavior: str, spec: BehaviorSpec) -> None:
        super().__init__()
        self.add_behavior(behavior, spec)

    def on_reset(self, seed: int | None) -> None:
        return None

    def on_step(self, actions: Mapping[str, ActionTuple]) -> None:
        return None
