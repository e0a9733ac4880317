"""Where torch runs: devices and seeds."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from unitylab.data.columns import Array
from unitylab.data.errors import UsageError
from unitylab.data.specs import BehaviorSpec


def choose_device(device: str | torch.device, spec: BehaviorSpec) -> torch.device:
    """Without images, networks are so small that the trip to a GPU costs more than it saves."""
    if device == "auto":
        return torch.device("cuda" if has_images(spec) and torch.cuda.is_available() else "cpu")
    check_device(device)
    return torch.device(device)


def check_device(device: str | torch.device) -> None:
    try:
        torch.zeros(1, device="cpu" if device == "auto" else device)
    except (RuntimeError, AssertionError, TypeError) as error:
        raise UsageError(
            f"device={device!r} cannot be used here ({error!s:.100}). Try 'auto' or 'cpu'."
        ) from None


def has_images(spec: BehaviorSpec) -> bool:
    return any(sensor.is_image for sensor in spec.observation_specs)


def to_tensor(array: Array, device: torch.device) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.to(device)


def to_tensors(arrays: Sequence[Array], device: torch.device) -> list[torch.Tensor]:
    return [to_tensor(array, device) for array in arrays]


@contextlib.contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Make new weights depend on `rng` alone, and leave the user's own torch seed as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        yield
