"""A run over a folder: find the inputs, hand what is left to workers, and account for every file."""
