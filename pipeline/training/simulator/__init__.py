"""Trains the simulator."""
