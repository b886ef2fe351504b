"""Recipes: what a dataset should hold, as a TOML file or a built-in name."""
