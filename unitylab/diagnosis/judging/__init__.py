"""What an episode is worth, and whether it is as meant."""
