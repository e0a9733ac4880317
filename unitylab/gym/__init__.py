"""Gymnasium's tasks as environments."""
