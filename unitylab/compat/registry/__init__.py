"""The built-in scenes, where ML-Agents has a list of builds to download."""

from unitylab.compat.registry.unity_env_registry import UnityEnvRegistry, default_registry

__all__ = ["UnityEnvRegistry", "default_registry"]
