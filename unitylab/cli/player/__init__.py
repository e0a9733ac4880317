"""`unitylab player`: a scene on Unity's side of the wire."""
