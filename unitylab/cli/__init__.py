"""The `unitylab` command."""
