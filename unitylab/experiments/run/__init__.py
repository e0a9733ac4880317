"""`unitylab learn`: from a configuration to a result folder."""
