"""Makes a new dataset from the shards of others: a subset of one, or the merge of several."""
