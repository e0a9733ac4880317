"""Noticing cameras that render nothing."""

from __future__ import annotations

from collections import Counter

from unitylab.data.columns import Array
from unitylab.data.errors import warn
from unitylab.data.specs import BehaviorSpec

_BLANK_STEPS = 3  # a scene may take a moment to fade in


class CameraWatch:
    """Looks at each camera until it has shown a picture, or has been warned about."""

    def __init__(self, headless: bool) -> None:
        self._headless = headless
        self._blank_steps: Counter[tuple[str, int]] = Counter()
        self._settled: set[tuple[str, int]] = set()

    def look(self, behavior: str, spec: BehaviorSpec, sensors: list[Array]) -> None:
        for index, (sensor, images) in enumerate(zip(spec.observation_specs, sensors, strict=True)):
            camera = (behavior, index)
            if not sensor.is_image or camera in self._settled:
                continue
            self._blank_steps[camera] += 1
            if (images != images[:, :, :1, :1]).any() or images[0, 0].size == 1:
                self._settled.add(camera)
            elif self._headless or self._blank_steps[camera] >= _BLANK_STEPS:
                self._settled.add(camera)
                cause = "The player runs headless, so" if self._headless else "Without a working display,"
                warn(
                    f"Sensor {sensor.name or index!r} of {behavior} sends constant frames of one flat "
                    f"colour. {cause} cameras render nothing. Open it with graphics='window', or on a Linux "
                    "server install Xvfb and Mesa and use graphics='virtual'."
                )
