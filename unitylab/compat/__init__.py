"""The modules of `mlagents_envs`, on top of unitylab. A script needs only its imports changed."""

__version__ = "1.1.0"  # of the mlagents_envs that it stands in for, since scripts check it
__all__ = ["base_env", "environment", "envs", "exception", "logging_util", "registry", "side_channel"]
