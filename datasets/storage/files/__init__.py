"""Whole, checked files on a disk or in a bucket. Nothing here knows of shards."""
