"""Environments: the base class, agent bookkeeping, policies and rollouts."""
