"""Holds the figures to the thresholds, and says in plain words what was found."""
