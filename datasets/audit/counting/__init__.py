"""What is counted in one shard."""
