"""Figures worked out from episodes and histories."""
