"""Finds damage in a dataset, and mends what needs no recording."""
