// A JPEG decoder for a ragged batch. Its kernels run in the order of these files.
// Needs THREADS, PROGRESSIVE_THREADS, STRETCH_BYTES and TILE_SIDE.
#include "cuda/jpeg/decoder/parse.cuh"
#include "cuda/jpeg/decoder/sequential.cuh"
#include "cuda/jpeg/decoder/progressive.cuh"
#include "cuda/jpeg/decoder/inverse.cuh"
#include "cuda/jpeg/decoder/pixels.cuh"
