"""Learning from demonstrations, and measuring how well that went."""
