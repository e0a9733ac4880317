"""One file for each learning algorithm."""
