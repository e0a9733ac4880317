"""ML-Agents configuration files, result folders and sweeps."""
