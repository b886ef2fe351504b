"""Recipes, plans, recording one shard, and the Ray actor pool."""
