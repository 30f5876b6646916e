// What every tiled kernel is given, and where a border leads.
#pragma once
#include "cuda/types.cuh"

struct Triple {
    int z, y, x;
};

enum Border : u8 { REFLECT_101, REFLECT_1001, CLAMP, WRAP, CONSTANT };

// One sample's part of a launch. JOB in work.py has the same fields, and says what they mean.
struct Job {
    const u8* source;
    i64 source_plane, source_pitch;
    u8* target;
    i64 target_plane, target_pitch, target_pixel, target_channel;
    const u8* tones;
    const void *table, *weights;
    const u8* retouches;
    Triple bounds, start, size;
    int tones_plane, first_tile, divisors[2];
    u8 fill[4];
    Border border;
    bool is_vertical, has_alpha;
    Triple centre;
    int columns, first_plane;
};

#define TILE_PARAMETERS const Job* __restrict__ jobs, const int* __restrict__ owners, u32 tiles_each

// Jobs of `tiles_each` tiles need no table of `owners`, nor the wait for it.
__forceinline__ const Job& job_of_block(TILE_PARAMETERS) {
    return jobs[tiles_each ? blockIdx.x / tiles_each : owners[blockIdx.x]];
}

__forceinline__ bool is_inside(int position, int length) { return u32(position) < u32(length); }

// A constant border reads like a clamped one, and is painted over afterwards.
__noinline__ int index_outside(int position, u32 length, Border border) {
    if (border == CLAMP || border == CONSTANT || length == 1) return position < 0 ? 0 : length - 1;
    const u32 period = border == WRAP ? length : border == REFLECT_101 ? 2 * length - 2 : 2 * length;
    const u32 phase = position < 0 ? period - 1 - u32(-1 - position) % period : position % period;
    return phase < length ? phase : period - phase - (border == REFLECT_1001);
}

__forceinline__ int border_index(int position, int length, Border border) {
    return is_inside(position, length) ? position : index_outside(position, length, border);
}
