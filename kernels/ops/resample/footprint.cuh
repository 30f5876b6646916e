// The table of one resized axis: a row of each output's (first, count), then rows of GROUP weights for each.
#pragma once
#include "cuda/types.cuh"

constexpr int PRECISION = 22, GROUP = 4;

struct Weights {
    int of[GROUP];
};

struct Footprint {
    const int4* entry;
    int outputs, first, count;

    Footprint(const void* table, int outputs, int output)
        : entry(static_cast<const int4*>(table) + output), outputs(outputs) {
        const int4 head = __ldg(entry);
        first = head.x, count = head.y;
    }

    Weights next() {
        const int4 group = __ldg(entry += outputs);
        return {{group.x, group.y, group.z, group.w}};
    }
};
