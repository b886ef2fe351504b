"""Frames as they are kept: the lossless codec with its indexed shards, and video for other programs."""
