// Where a result comes from. The job's `weights` are its matrix, and BITS of a fraction count: 0 for nearest.
#pragma once
#include "cuda/job.cuh"

// In the source, with 32 bits of fraction.
struct Position {
    i64 x, y;

    int column() const { return x >> 32; }
    int row() const { return y >> 32; }
    u32 right() const { return u32(x) >> 1 >> (31 - BITS); }
    u32 below() const { return u32(y) >> 1 >> (31 - BITS); }

    Position plus(const Position& step, int times) const { return {x + step.x * times, y + step.y * times}; }
};

struct Mapping {
    Position across, down, origin;

    Mapping(const Job& job) {
        const i64* terms = static_cast<const i64*>(job.weights);
        across = {__ldg(terms), __ldg(terms + 3)};
        down = {__ldg(terms + 1), __ldg(terms + 4)};
        origin = {__ldg(terms + 2), __ldg(terms + 5)};
    }

    Position at(int x, int y) const { return origin.plus(across, x).plus(down, y); }
};
