"""The lossless frame codec and its indexed shards."""
