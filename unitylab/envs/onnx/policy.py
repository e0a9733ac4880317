"""Playing with a model made for Unity, without Unity and without torch."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array, PerSlot
from unitylab.data.errors import FileFormatError, SpecMismatchError, UsageError
from unitylab.data.mismatch import differences
from unitylab.data.plain import as_decisions
from unitylab.data.protocols import Policy
from unitylab.data.specs import ActionSpec, BehaviorSpec, ObservationSpec, split_branches
from unitylab.data.steps import DecisionSteps
from unitylab.data.summary import Summarised, Summary
from unitylab.envs.agent_tracker import frames_of
from unitylab.envs.onnx.file import OnnxFile
from unitylab.envs.streams import PerBehavior


class OnnxPolicy(Summarised):
    """An `.onnx` file as a policy: `ul.rollout(env, ul.OnnxPolicy("3DBall.onnx"))`.

    `deterministic=True` takes the likeliest actions, like the Deterministic Inference box in Unity.
    """

    def __init__(self, path: str | os.PathLike[str], deterministic: bool = False) -> None:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"OnnxPolicy takes the path of an .onnx file, not {path!r:.80}.")
        self._file, self._deterministic = OnnxFile(Path(path).expanduser()), deterministic
        _action_outputs(self._file, deterministic)  # refuse now rather than at the first step
        self._as_function: dict[BehaviorSpec, Policy] = {}

    def __call__(self, decisions: DecisionSteps | ArrayLike | Sequence[ArrayLike]) -> ActionTuple:
        """An action for each deciding agent: `env.step(policy(steps.decisions))`.

        A policy without memory also takes one observation or a batch: an array, or one for each sensor.
        """
        file, given = self._file, decisions
        decisions = as_decisions(_spec_of_arrays(file, given), given, has_memory=file.memory_size > 0)
        masks = decisions.action_mask if decisions is given else None
        if file.hides_branches and not masks:
            raise UsageError(
                f"{file.path.name} does not say how its {file.branches[0]} options are split into branches. "
                "Pass steps.decisions, whose action_mask does."
            )
        branches = tuple(mask.shape[1] for mask in masks) if masks else file.branches
        sensors = [ObservationSpec(sensor.shape[1:]) for sensor in decisions.raw_obs]
        spec = BehaviorSpec(sensors, ActionSpec(file.continuous_size, branches))
        if spec not in self._as_function:
            self._as_function[spec] = self.as_policy(spec, deterministic=False, seed=0)
        return self._as_function[spec](decisions)

    def as_policy(self, spec: BehaviorSpec, *, deterministic: bool, seed: int) -> Policy:
        """A policy with a memory and random numbers of its own."""
        _wiring(self._file, spec)  # raises now if it does not fit
        deterministic = deterministic or self._deterministic
        return PerBehavior(functools.partial(_Player, self._file, spec, deterministic), seed)

    def summary(self) -> Summary:
        file = self._file
        facts = {
            "spec": str(file),
            "memory": str(file.memory_size or "none"),
            "actions": "the likeliest" if never_samples(self) else "sampled",
            "model version": str(file.version),
        }
        return Summary(f"OnnxPolicy from {file.path.name}", facts)


def _spec_of_arrays(file: OnnxFile, given: Any) -> BehaviorSpec:
    """Version 2 joins all vectors into one input, so only a list of batches tells what the sensors are."""
    is_several = file.version == 2 and isinstance(given, Sequence) and len(given) > 1
    shapes = [getattr(item, "shape", ()) for item in given] if is_several else []
    own = [sensor.shape for sensor in file.spec.observation_specs]
    if min(map(len, shapes), default=0) < 2 or set(shapes) <= set(own):
        return file.spec
    return BehaviorSpec([ObservationSpec(shape[1:]) for shape in shapes], file.spec.action_spec)


def never_samples(policy: OnnxPolicy) -> bool:
    """Whether it was opened as deterministic, or its file cannot sample."""
    return policy._deterministic or not _samples(policy._file)


class _Player:
    def __init__(
        self, file: OnnxFile, spec: BehaviorSpec, deterministic: bool, rng: np.random.Generator
    ) -> None:
        self._file, self._spec, self._deterministic, self._rng = file, spec, deterministic, rng
        self._wiring = _wiring(file, spec)
        self._outputs = _action_outputs(file, deterministic)
        if file.memory_size:
            self._outputs["memory"] = "recurrent_out"
        self._session = file.session(rng)
        self._memory = PerSlot((file.memory_size,))
        self._last_choices = PerSlot((spec.action_spec.discrete_size,))

    def __call__(self, decisions: DecisionSteps) -> ActionTuple:
        actions = self._spec.action_spec.empty_action(len(decisions))
        if not len(decisions):
            return actions
        feed, outputs = self._feed(decisions), list(self._outputs.values())
        try:
            if self._file.takes_batches:
                results = self._session.run(outputs, feed)
            else:
                results = self._session.run_by_row(outputs, feed, len(decisions))
            self._read(dict(zip(self._outputs, results, strict=True)), decisions, actions)
        except Exception as error:  # onnxruntime's errors share no base class
            raise FileFormatError(
                f"{self._file.path} fails on a batch of {len(decisions)}: {error!s:.300}\n"
                "Export it again, with one row for each agent in every input and output."
            ) from error
        return actions

    def _feed(self, decisions: DecisionSteps) -> dict[str, Array]:
        inputs, ongoing = self._file.inputs, ~decisions.first[:, None]
        feed = {
            name: np.concatenate([decisions.obs[index] for index in sensors], axis=1)
            for name, sensors in self._wiring.items()
        }
        if "action_masks" in inputs:
            feed["action_masks"] = ~frames_of(decisions, self._spec).mask  # here, 1 means allowed
        if "recurrent_in" in inputs:
            feed["recurrent_in"] = (self._memory[decisions.slot] * ongoing).reshape(
                -1, *inputs["recurrent_in"]
            )
        if "prev_action" in inputs:
            feed["prev_action"] = self._last_choices[decisions.slot] * ongoing
        if "epsilon" in inputs:
            noise = self._rng.standard_normal((len(decisions), *inputs["epsilon"]))
            feed["epsilon"] = noise * (not self._deterministic)
        if "sequence_length" in inputs:
            feed["sequence_length"] = np.ones(1 if self._file.takes_batches else len(decisions))
        return feed

    def _read(self, results: dict[str, Array], decisions: DecisionSteps, actions: ActionTuple) -> None:
        rows = len(decisions)
        if "continuous" in results:
            actions.continuous[:] = results["continuous"].reshape(actions.continuous.shape)
        if "discrete" in results and self._file.version > 2:
            actions.discrete[:] = results["discrete"].reshape(actions.discrete.shape)
        elif "discrete" in results:  # log-probabilities; the largest after Gumbel noise is a fair draw
            scores = results["discrete"].reshape(rows, sum(self._file.branches))
            scores = scores if self._deterministic else scores + self._rng.gumbel(size=scores.shape)
            scores = np.where(frames_of(decisions, self._spec).mask, -np.inf, scores)
            for index, branch in enumerate(split_branches(self._spec.action_spec, scores)):
                actions.discrete[:, index] = branch.argmax(axis=1)
        if "memory" in results:
            self._memory[decisions.slot] = results["memory"].reshape(rows, self._file.memory_size)
        self._last_choices[decisions.slot] = actions.discrete


def _samples(file: OnnxFile) -> bool:
    return file.is_random or "epsilon" in file.inputs or (file.version == 2 and bool(file.branches))


def _action_outputs(file: OnnxFile, deterministic: bool) -> dict[str, str]:
    """For each kind of action, the name of the output to read."""
    outputs = dict(file.action_outputs)
    for kind in outputs if deterministic else ():
        if f"deterministic_{kind}_actions" in file.outputs and file.version > 2:
            outputs[kind] = f"deterministic_{kind}_actions"
        elif file.is_random and not (kind == "discrete" and file.version == 2):
            raise UsageError(
                f"{file.path} can only sample its actions: it has no deterministic_{kind}_actions output. "
                "Use deterministic=False, with a seed if the episodes must repeat."
            )
    return outputs


def _wiring(file: OnnxFile, spec: BehaviorSpec) -> dict[str, list[int]]:
    """For each of the file's sensor inputs, the sensors that fill it. Raises unless everything fits."""
    wiring: dict[str, list[int]] = {}
    shapes: dict[str, tuple[int, ...]] = {}
    images = 0
    for index, sensor in enumerate(spec.observation_specs):
        name = f"obs_{index}"
        if file.version == 2 and len(sensor.shape) == 1:
            name = "vector_observation"
        elif file.version == 2 and sensor.is_image:
            name, images = f"visual_observation_{images}", images + 1
        if math.prod(sensor.shape) or name in file.sensors:
            wiring.setdefault(name, []).append(index)
            shapes[name] = (shapes.get(name, (0,))[0] + sensor.shape[0], *sensor.shape[1:])
    continuous, branches = spec.action_spec.continuous_size, spec.action_spec.discrete_branches
    branches = (sum(branches),) if branches and file.version == 2 else branches
    if (shapes, continuous, branches) != (file.sensors, file.continuous_size, file.branches):
        actions = ActionSpec(continuous, branches)
        theirs = _joined(spec, wiring, shapes) if file.version == 2 else spec.observation_specs
        lines = ["The specs differ.", f"  {file.path.name}: {file}", f"  The environment: {spec}"]
        lines += differences(file.path.name, file.spec, "The environment", BehaviorSpec(theirs, actions))
        lines.append("Use a model that was trained with these sensors, in this order, and these actions.")
        raise SpecMismatchError("\n".join(lines))
    return wiring


def _joined(
    spec: BehaviorSpec, wiring: dict[str, list[int]], shapes: dict[str, tuple[int, ...]]
) -> list[ObservationSpec]:
    """The sensors as a file of version 2 sees them, with the vectors joined into one that comes last."""
    return [
        spec.observation_specs[wiring[name][0]]
        if len(wiring[name]) == 1
        else ObservationSpec(shapes[name], name=name)
        for name in sorted(wiring, key=lambda name: name == "vector_observation")
    ]
