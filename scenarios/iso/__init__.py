"""The stage of the built-in isometric engine."""
