"""The keys under which other libraries get a behaviour's sensors."""

from unitylab.data.specs import BehaviorSpec


def sensor_keys(spec: BehaviorSpec) -> dict[str, int]:
    """Each sensor's position, by a key of its own. Those that carry reward terms are left out."""
    keys: dict[str, int] = {}
    for index, sensor in enumerate(spec.observation_specs):
        if not sensor.reward_term:
            key = sensor.name.replace(".", "_") or "sensor"  # torch refuses a dot in a module's name
            while key in keys:
                key += f"_{index}"
            keys[key] = index
    return keys
