"""Plain data that every other package shares: specs, steps, episodes, history and errors."""
