"""Trains the codec, and caches its latents."""
