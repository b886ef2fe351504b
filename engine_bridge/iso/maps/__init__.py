"""Seeded, always connected maps, in integer arithmetic so that every machine makes the same ones."""
