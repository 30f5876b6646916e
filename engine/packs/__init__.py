"""One array, or WebDataset shards, in place of a tree."""
