"""The renderer for an engine with no prefix: it draws the next frames from past frames and actions."""
