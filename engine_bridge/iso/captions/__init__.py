"""Captions by rule: what a view shows, and how that is said."""
