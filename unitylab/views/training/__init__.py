"""A training run as charts, figures and progress bars."""
