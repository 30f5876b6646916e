#pragma once
#include "cuda/types.cuh"

// The sum of `value` over the threads before this one; `total` gets the sum over all.
template <int BLOCK_THREADS, class T>
__forceinline__ T sum_before(T value, T& total) {
    __shared__ T warp_sums[BLOCK_THREADS / WARP];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    T through = value;
    UNROLL for (int distance = 1; distance < WARP; distance *= 2) {
        const T earlier = __shfl_up_sync(WHOLE_WARP, through, distance);
        if (lane >= distance) through += earlier;
    }
    if (lane == WARP - 1) warp_sums[warp] = through;
    __syncthreads();
    total = 0;
    UNROLL for (int other = 0; other < BLOCK_THREADS / WARP; ++other) {
        if (other == warp) through += total;
        total += warp_sums[other];
    }
    __syncthreads();
    return through - value;
}
