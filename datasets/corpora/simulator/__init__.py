"""Tokens and labels from which a model learns to step the world."""
