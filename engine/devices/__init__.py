"""What computes a batch: the CPU, or a GPU."""
