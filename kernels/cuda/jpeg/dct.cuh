// What the forward and the inverse transform share: libjpeg's fixed point, and the order of a file.
#pragma once
#include "cuda/types.cuh"

constexpr int COEFFICIENTS = 64;
constexpr int FRACTION_BITS = 13, GUARD_BITS = 2;

constexpr int fixed(double factor) { return int(factor * (1 << FRACTION_BITS) + 0.5); }

// Where in its block a file's coefficient `k` lies.
constexpr int zigzag(int k) {
    constexpr int PLACES[COEFFICIENTS] = {0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,
                                          12, 19, 26, 33, 40, 48, 41, 34, 27, 20, 13, 6,  7,  14, 21, 28,
                                          35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23, 30, 37, 44, 51,
                                          58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63};
    return PLACES[k];
}
