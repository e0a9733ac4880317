"""What each agent sees, step by step: in a live environment, or in recorded episodes."""
