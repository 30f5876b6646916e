"""One process holds the GPU, and serves the requests of all the workers."""
