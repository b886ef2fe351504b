"""The structured prefix from which a model learns to draw two frames."""
