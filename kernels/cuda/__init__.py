"""CUDA kernels, the constants that specialise them, and the only code that launches them."""
