"""Finding out what an ONNX file made for Unity expects."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from unitylab.data.columns import Array
from unitylab.data.errors import FileFormatError
from unitylab.data.extras import import_extra
from unitylab.data.specs import ActionSpec, BehaviorSpec, ObservationSpec
from unitylab.envs.onnx.reading import PURPOSE, REMEDY, read_graph
from unitylab.envs.onnx.session import Session

_HELPER_INPUTS = {"action_masks", "recurrent_in", "epsilon", "prev_action", "sequence_length"}
_CONSTANTS = ("version_number", "memory_size", "output_shape", "is_continuous_control")  # how their names end
_MOST_SENSORS = 1024


class OnnxFile:
    """A model of Unity's version 2 or 3. As in Unity, one run on zeros shows that it works."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._graph = read_graph(path)
        onnx = import_extra("onnx", PURPOSE)
        import_extra("onnxruntime", PURPOSE)
        try:
            session = Session(self._graph)
            self.inputs, self.outputs = session.inputs, list(session.outputs)
            results = dict(zip(self.outputs, session.run(self.outputs, self._blank(1)), strict=True))
            # The TensorFlow trainer stored its constants without making them outputs.
            stored = {
                tensor.name: onnx.numpy_helper.to_array(tensor)
                for tensor in self._graph.graph.initializer
                if tensor.name.endswith(_CONSTANTS)
            }
            sizes = {
                name: [int(size) for size in np.ravel(values)]
                for name, values in (stored | results).items()
                if name.endswith(_CONSTANTS)
            }
        except Exception as error:  # onnxruntime's errors share no base class
            raise FileFormatError(f"{path} cannot be run: {error!s:.300}\n{REMEDY}") from error
        self.sensors = {name: shape for name, shape in self.inputs.items() if name not in _HELPER_INPUTS}
        self.is_random = any(_is_random(node) for node in self._graph.graph.node)
        self._read_version(sizes)
        self._read_actions(sizes, results)
        self.takes_batches = self._takes_batches(session, results)
        self.spec = BehaviorSpec(self._sensors_in_order(), ActionSpec(self.continuous_size, self.branches))

    def _blank(self, rows: int) -> dict[str, Array]:
        """Zeros, with every option allowed."""
        return {
            name: np.full((rows, *shape), name in ("action_masks", "sequence_length"), np.float32)
            for name, shape in self.inputs.items()
        }

    def _constant(self, sizes: dict[str, list[int]], name: str) -> list[int]:
        if not sizes.get(name):
            raise FileFormatError(f"{self.path} is not a model for Unity: it lacks {name}. {REMEDY}")
        if min(sizes[name]) < 0:
            raise FileFormatError(f"{self.path} is damaged: its {name} is negative. {REMEDY}")
        return sizes[name]

    def _read_version(self, sizes: dict[str, list[int]]) -> None:
        self.version = self._constant(sizes, "version_number")[0]
        self.memory_size = self._constant(sizes, "memory_size")[0]
        if self.version not in (2, 3):
            raise FileFormatError(
                f"{self.path} is a model of version {self.version}, which Unity no longer runs or does not "
                "know. Export it again as version 3."
            )
        remembers = self.inputs.get("recurrent_in") in [(1, self.memory_size), (self.memory_size,)]
        if self.memory_size and not (remembers and "recurrent_out" in self.outputs):
            kind = "is a model of version 2 with memory, but has" if self.version == 2 else "has memory, but"
            raise FileFormatError(f"{self.path} {kind} no way in or out for it. {REMEDY}")

    def _read_actions(self, sizes: dict[str, list[int]], results: dict[str, Array]) -> None:
        # For each kind of action: the output that holds it, and its sizes.
        kinds = {
            kind: (f"{kind}_actions", self._constant(sizes, f"{kind}_action_output_shape"))
            for kind in ("continuous", "discrete")
            if f"{kind}_actions" in self.outputs
        }
        if not kinds and "action" in self.outputs:  # the oldest files have one output for either kind
            kind = "continuous" if self._constant(sizes, "is_continuous_control")[0] else "discrete"
            kinds = {kind: ("action", self._constant(sizes, "action_output_shape"))}
        kinds = {kind: found for kind, found in kinds.items() if any(found[1])}
        if not kinds:
            raise FileFormatError(f"{self.path} has no output for actions. {REMEDY}")
        self.action_outputs = {kind: output for kind, (output, _) in kinds.items()}
        self.continuous_size = kinds["continuous"][1][0] if "continuous" in kinds else 0
        # Version 2 gives only the sum of the branches' sizes.
        self.branches = tuple(kinds["discrete"][1]) if "discrete" in kinds else ()
        if 0 in self.branches:
            raise FileFormatError(f"{self.path} has a branch without options to choose from. {REMEDY}")
        self.hides_branches = False
        if self.version == 2 and self.branches:
            # In some files only the older output has a log-probability for every option.
            if "action" in results and results[self.action_outputs["discrete"]].size != sum(self.branches):
                self.action_outputs["discrete"] = "action"
            # Each branch's probabilities add up to 1.
            self.hides_branches = np.exp(results[self.action_outputs["discrete"]].clip(max=0)).sum() > 1.5

    def _takes_batches(self, session: Session, single: dict[str, Array]) -> bool:
        """Version 2 has its memory's batch on the wrong axis, and some exporters fix the batch at one row."""
        if self.version == 2 and self.memory_size:
            return False
        outputs = list(self.action_outputs.values())
        try:
            results = session.run(outputs, self._blank(2))
        except Exception:  # onnxruntime's errors share no base class
            return False
        return [result.size for result in results] == [2 * single[name].size for name in outputs]

    def _sensors_in_order(self) -> list[ObservationSpec]:
        """`obs_3` is sensor 3. Version 2's images and its joined vector fill the other places."""
        place = {f"obs_{index}": index for index in range(_MOST_SENSORS)}
        placed = {place[name]: name for name in self.sensors if name in place}
        others = sorted(self.sensors.keys() - place, key=lambda name: ("visual" not in name, len(name), name))
        count = max(len(self.sensors), max(placed, default=-1) + 1)
        names = [placed.get(index) or (others.pop(0) if others else "") for index in range(count)]
        # An exporter leaves out the input of a sensor that holds nothing.
        return [ObservationSpec(self.sensors.get(name, (0,)), name=name) for name in names]

    def session(self, rng: np.random.Generator) -> Session:
        """A session whose sampling depends on `rng` alone."""
        onnx = import_extra("onnx", PURPOSE)
        graph = onnx.ModelProto()
        graph.CopyFrom(self._graph)
        for node in filter(_is_random, graph.graph.node):
            others = [attribute for attribute in node.attribute if attribute.name != "seed"]
            del node.attribute[:]
            node.attribute.extend([*others, onnx.helper.make_attribute("seed", float(rng.integers(2**24)))])
        return Session(graph)

    def __str__(self) -> str:
        sensors = ", ".join(f"{name} ({'×'.join(map(str, shape))})" for name, shape in self.sensors.items())
        actions = [f"{self.continuous_size} continuous"] if self.continuous_size else []
        if self.branches:
            sizes = ", ".join(map(str, self.branches))
            actions.append(f"discrete branches ({sizes})" if self.version > 2 else f"{sizes} options in all")
        return f"observations: {sensors or 'none'}; actions: {' and '.join(actions)}"


def _is_random(node: Any) -> bool:
    return bool(node.op_type.startswith(("Random", "Multinomial", "Bernoulli")))
