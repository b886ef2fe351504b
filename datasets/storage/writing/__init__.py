"""Writes one shard, and commits it."""
