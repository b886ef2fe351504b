"""Compiled drivers: they choose controller input from outside the state, with random streams of their own."""
