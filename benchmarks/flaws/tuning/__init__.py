"""Model-written games that have shaped the audit, so that they no longer measure it."""
