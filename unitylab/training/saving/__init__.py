"""From a model to a file with no code in it, and back."""
