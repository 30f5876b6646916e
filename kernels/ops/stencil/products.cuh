// What both stencils on the tensor cores share. bands.py says how a correlation becomes a matrix product.
#pragma once
#include "ops/stencil/divide.cuh"
#include "cuda/load.cuh"
#include "cuda/ptx.cuh"
#include "cuda/store.cuh"

constexpr int BLOCK_ROWS = 16;

extern __shared__ __align__(16) u8 shared_memory[];

// This lane's share of 16 rows by one chunk: two products, whose columns interleave in pairs.
// For lane 4g + t:   column       4t            4t + 1        4t + 2        4t + 3
//                    row g        halves[0][0]  halves[0][1]  halves[1][0]  halves[1][1]
//                    row g + 8    halves[0][2]  halves[0][3]  halves[1][2]  halves[1][3]
struct Block {
    int halves[2][4];

    // Weights are taken a byte at a time, the highest first.
    __forceinline__ void next_byte() {
        UNROLL for (int i = 0; i < 8; i++) halves[i / 4][i % 4] = u32(halves[i / 4][i % 4]) << 8;
    }

    template <class Divide>
    __forceinline__ void finish(int top, int chunk, const Divide& divide) const {
        const int lane = threadIdx.x % WARP;
        u8* first = results + (top + lane / 4) * RESULT_PITCH + chunk * CHUNK + lane % 4 * 4;
        UNROLL for (int lower = 0; lower < 2; lower++) {
            const int *left = halves[0] + 2 * lower, *right = halves[1] + 2 * lower;
            *reinterpret_cast<u32*>(first + 8 * lower * RESULT_PITCH) =
                pack_saturated(divide(left[0]), divide(left[1]), divide(right[0]), divide(right[1]));
        }
    }
};
