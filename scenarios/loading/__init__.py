"""Finds a scenario, and carries its source to other processes."""
