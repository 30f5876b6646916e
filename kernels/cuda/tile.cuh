// A thread block computes one tile of one job: ROWS rows of TILE_VALUES interleaved values.
#pragma once
#include "cuda/job.cuh"

constexpr int WARPS = THREADS / WARP;
constexpr int TILE_VALUES = 384;  // whole pixels of 1 to 4 channels, and whole chunks
constexpr int TILE_PIXELS = TILE_VALUES / CHANNELS;
constexpr int CHUNK = 16;  // the bytes of the widest load or store

struct Tile {
    const Job& job;
    int z, y, x;
    int rows, pixels;  // fewer at the job's lower and right edges

    Tile(TILE_PARAMETERS) : job(job_of_block(jobs, owners, tiles_each)) {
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
