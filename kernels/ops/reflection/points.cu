#include "cuda/types.cuh"

// Bit c of `flipped` says whether column c is mirrored about its centre.
extern "C" __global__ void reflect(const float* points, float* out, i64 count, int columns, int flipped,
                                   float first_center, float second_center, float third_center) {
    const i64 i = i64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= count) return;
    const int column = i % columns;
    const float center = column == 0 ? first_center : column == 1 ? second_center : third_center;
    out[i] = flipped >> column & 1 ? 2 * center - points[i] : points[i];
}
