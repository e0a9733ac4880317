"""The audit: who plays, what they show, and the verdict."""
