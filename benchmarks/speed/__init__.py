"""unitylab and its peers, in turn on the same work: `python -m benchmarks.speed --help`."""
