"""Trains the renderer on cached latents."""
