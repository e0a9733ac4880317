"""Judging rewards, runs and recordings from behaviour alone."""
