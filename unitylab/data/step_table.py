"""An episode as a pandas table, with the labels as its columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unitylab.data.actions import ActionTuple
from unitylab.data.columns import Array
from unitylab.data.extras import import_extra
from unitylab.data.specs import BehaviorSpec
from unitylab.data.value_names import value_label


def step_table(
    spec: BehaviorSpec, obs: Sequence[Array], actions: ActionTuple, rewards: Mapping[str, Array]
) -> Any:
    """T + 1 rows. Nothing answers the last observation, so that row has no action and no reward."""
    pandas, acting = import_extra("pandas", "to_frame()"), spec.action_spec
    columns: list[tuple[str, str, Any]] = []  # what each is called, where it is from, and its values
    for position, (sensor, values) in enumerate(zip(spec.observation_specs, obs, strict=True)):
        for index in () if sensor.is_image else np.ndindex(sensor.shape):
            within = f"[{', '.join(map(str, index))}]"
            place, label = f"obs[{position}]{within}", value_label(sensor, index)
            if label and len(index) > 1:
                label += f"[{index[0]}]"
            name = label or (sensor.name + within if sensor.name else place)
            columns.append((name, place, values[(slice(None), *index)]))
    for number, values in enumerate(actions.continuous.T):
        place = f"continuous {number}"
        columns.append((f"action/{acting.labels[number] if acting.labels else place}", place, values))
    for branch, values in enumerate(actions.discrete.T):
        chosen = np.array(acting.option_labels[branch], object)[values] if acting.option_labels else values
        columns.append((f"action/branch {branch}", f"branch {branch}", pandas.array(chosen)))
    uses = Counter([*(name for name, _, _ in columns), *rewards])
    named = {name if uses[name] == 1 else f"{name} ({place})": values for name, place, values in columns}
    series = {name: pandas.Series(values) for name, values in {**named, **rewards}.items()}
    return pandas.DataFrame(series, index=pandas.RangeIndex(len(actions) + 1, name="step"))
