"""Games that were model-written without sight of the audit, and have not shaped it."""
