"""What a worker does with a chunk of inputs: the one loop from source to sink."""
