"""Finds what is wrong with a dataset, from its recorded rows, and writes the report."""
