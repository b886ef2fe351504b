"""Draws frames from state, map and art."""
