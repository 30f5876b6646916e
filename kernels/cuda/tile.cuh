// A thread block computes one tile of one job: ROWS rows of TILE_VALUES interleaved values.
#pragma once
#include "cuda/types.cuh"

constexpr int WARPS = THREADS / WARP;
constexpr int TILE_VALUES = 384;  // whole pixels of 1 to 4 channels, and whole chunks
constexpr int TILE_PIXELS = TILE_VALUES / CHANNELS;
constexpr int CHUNK = 16;  // the bytes of the widest load or store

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
    Triple bounds, start, size;
    int tones_plane, first_tile, divisors[2];
    u8 fill[4];
    Border border;
    bool is_vertical, has_alpha;
};

struct Tile {
    const Job& job;
    int z, y, x;
    int rows, pixels;  // fewer at the job's lower and right edges

    // Jobs of `tiles_each` tiles need no table of `owners`, nor the wait for it.
    Tile(const Job* jobs, const int* owners, u32 tiles_each)
        : job(jobs[tiles_each ? blockIdx.x / tiles_each : owners[blockIdx.x]]) {
        const u32 across = ceil_div(job.size.x, TILE_PIXELS), down = ceil_div(job.size.y, ROWS);
        const u32 index = blockIdx.x - job.first_tile, band = index / across;
        z = band / down;
        y = (band - z * down) * ROWS;
        x = (index - band * across) * TILE_PIXELS;
        rows = min(ROWS, job.size.y - y);
        pixels = min(TILE_PIXELS, job.size.x - x);
    }

    int values() const { return pixels * CHANNELS; }

    // The source pixel at this tile's corner, for a job that reads nothing outside its bounds.
    const u8* corner(int pixel_bytes = CHANNELS) const {
        return job.source + (job.start.z + z) * job.source_plane + (job.start.y + y) * job.source_pitch +
               i64(job.start.x + x) * pixel_bytes;
    }
};

#define TILE_PARAMETERS const Job* __restrict__ jobs, const int* __restrict__ owners, u32 tiles_each
