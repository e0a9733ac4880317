"""ML-Agents' YAML files: reading them, writing them, and building the models that they describe."""
