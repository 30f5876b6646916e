#include "cuda/types.cuh"

// Bit c of `flipped` says whether column c is mirrored about its centre. `own`, unless it is null, has such
// bits for each sample.
extern "C" __global__ void reflect(const float* points, float* out, const u8* own, i64 count, i64 per_sample,
                                   int columns, int flipped, float first_center, float second_center,
                                   float third_center) {
    const i64 i = i64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= count) return;
    if (own) flipped = own[i / per_sample];
    const int column = i % columns;
    const float center = column == 0 ? first_center : column == 1 ? second_center : third_center;
    out[i] = flipped >> column & 1 ? 2 * center - points[i] : points[i];
}
