"""Copies of a dataset's clips in formats that other libraries read."""
