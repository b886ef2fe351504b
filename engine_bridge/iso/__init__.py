"""The built-in isometric action RPG."""
