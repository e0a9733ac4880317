"""Simulations that run in this process: the `Scene` base class and twins of Unity's examples."""
