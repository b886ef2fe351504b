"""Measures a simulator of the isometric game: one step ahead, and running freely."""
