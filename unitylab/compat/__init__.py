"""The modules of `mlagents_envs`, on top of unitylab. A script needs only its imports changed."""

__all__ = ["base_env", "environment", "envs", "exception", "logging_util", "registry", "side_channel"]
