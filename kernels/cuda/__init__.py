"""What the operations' CUDA kernels share, and the JPEG and YUV kernels."""
