"""Bringing saves of format 1 up to date. They then act as they did, and go on with the settings they had."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from unitylab.data.shaping import with_group
from unitylab.data.transitions import Moves
from unitylab.training.life_table import LifeTable
from unitylab.training.rewards.absorbing import AbsorbingState
from unitylab.training.rewards.unit import RewardUnit
from unitylab.training.schedules import Settling


def from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    parts = state["parts"]
    _add_stds(parts["actor"])
    for record in state["history"]["records"]:  # these were taken over ended episodes alone
        if "mean_return" in record:
            record |= {"ended_return": record["mean_return"], "ended_length": record["episode_length"]}
    if state["kind"] == "BC":
        return state

    parts["life_table"] = LifeTable().state_dict()
    state["task"], state["trained_under"] = None, _trained_under(state)
    if state["curriculum"]:
        state["place_in_curriculum"]["life_tables"] = {}
    for signal in state["signals"]:
        _update_signal(signal)
    if state["cloning"]:
        state["cloning"]["settings"]["held_out"] = 0
    if state["kind"] == "PPO":
        heads = len(parts["value_heads"]["layer.bias"])
        parts["value_heads"] |= {
            "mean": torch.zeros(heads),
            "std": torch.ones(heads),
            "count": torch.ones(heads),
        }
        parts["settling"] = Settling(most_endings=parts["settling"]["highest_rate"]).state_dict()
    else:
        parts["reward_unit"], state["unit_outdated"] = RewardUnit(largest=1.0).state_dict(), False
        if state["replay"] is not None:
            _add_group_term(state["replay"].moves)
    return state


def _trained_under(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept `set_reward` only as a mark on the curve, and parameters not at all.

    The mark reads "reward: fn, goal × 2, then step × 0". What follows "then" is the first `Extrinsic`'s.
    """
    marks = [mark.text for mark in state["history"]["marks"] if mark.kind == "reward"]
    stages = marks[-1].removeprefix("reward: ").split(", then ") if marks else ["original"]
    # If no class has that name, one of the user's own may be an Extrinsic.
    extrinsic = [one for one in state["signals"] if "Extrinsic" in one["kind"]]
    candidates = extrinsic[:1] or [one for one in state["signals"] if not one["arguments"]]
    could_be_own = any(one["arguments"] != {"weights": {}} for one in candidates)
    if stages == ["original"] or (len(stages) == 1 and could_be_own):
        return {}
    parts = [part.rpartition(" × ") for part in stages[0].split(", ")]
    return {
        "weights": {name: float(weight) for name, times, weight in parts if times},
        "function": next((name for _, times, name in parts if not times), None),
        "parameters": {},
        "overruled": {},
    }


def _add_stds(weights: dict[str, torch.Tensor]) -> None:
    """To each normaliser of a vector sensor. An image's has one variance for all its values."""
    for name, values in list(weights.items()):
        if name.startswith("senses.") and name.endswith(".variance") and values.ndim == 1:
            weights[name.removesuffix("variance") + "std"] = values.sqrt()


def _update_signal(signal: dict[str, Any]) -> None:
    state, arguments = signal["state"], signal["arguments"] or {}
    signal["term_weights"] = arguments.get("weights", {})
    # By what it saved, and not by its name, since a user's subclass has another.
    if isinstance(state, dict) and state.keys() >= {"networks", "optimizer", "random"}:
        state["raw_inputs"] = not any(name.startswith("senses.") for name in state["networks"])
        _add_stds(state["networks"])
        state["absorbing"] = vars(AbsorbingState())
    if "network" in arguments:  # None meant no
        arguments["network"] = arguments["network"].changed(normalize=bool(arguments["network"].normalize))
    if "demos" in arguments:
        arguments["held_out"] = 0


def _add_group_term(moves: Moves) -> None:
    if np.any(group := moves.group_reward):
        moves.reward, moves.terms = with_group(moves.reward, moves.terms, group)
        moves.original_reward, moves.original_terms = with_group(
            moves.original_reward, moves.original_terms, group
        )
