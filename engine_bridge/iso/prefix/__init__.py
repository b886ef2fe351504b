"""The game's tokens for the renderer: the structured prefix from which a model learns to draw two frames."""
