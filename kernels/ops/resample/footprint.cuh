// The table of one resized axis: a row of each output's (first, count, centre), then rows of 16 bytes of
// weights for each. A `Weight` is an int for uint8, and else a float or a double.
#pragma once
#include "cuda/types.cuh"

constexpr int PRECISION = 22, GROUP = sizeof(int4) / sizeof(Weight);

union Weights {
    int4 entry;
    Weight of[GROUP];
};

struct Footprint {
    const int4* entry;
    int outputs, first, count, centre;

    Footprint(const void* table, int outputs, int output)
        : entry(static_cast<const int4*>(table) + output), outputs(outputs) {
        const int4 head = __ldg(entry);
        first = head.x, count = head.y, centre = head.z;
    }

    Weights next() { return {__ldg(entry += outputs)}; }
};
