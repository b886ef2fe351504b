"""Every shard that a recipe asks for, and how that compares with what a dataset holds."""
