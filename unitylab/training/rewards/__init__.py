"""Reward signals: the environment's own reward, and learned ones."""
