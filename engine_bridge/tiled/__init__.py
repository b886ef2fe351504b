"""Reads isometric maps made with the Tiled editor. It knows nothing of any game."""
