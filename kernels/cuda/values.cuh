// The frame of kernels that take any type and any number of channels: a thread has a column of values.
// Pixels are `Source` with CHANNELS, results are `Result` with OUT_CHANNELS, and sums are `Real`.
#pragma once
#include "cuda/job.cuh"
#include "cuda/reals.cuh"

__forceinline__ Source in_source(const u8* address) { return *in_global(reinterpret_cast<const Source*>(address)); }

// Where one column of a strip's results goes: mirrored, and in any layout.
struct Column {
    int x, channel;
    u8* target;
    i64 pitch;

    void store(int row, Result value) const { *in_global(reinterpret_cast<Result*>(target + row * pitch)) = value; }
};

// A thread block's part of a job: up to ROWS rows of `job.columns` interleaved results.
struct Strip {
    const Job& job;
    int z, y, first;
    int rows, columns;  // fewer at the job's lower and right edges

    Strip(TILE_PARAMETERS) : job(job_of_block(jobs, owners, tiles_each)) {
        const u32 values = job.size.x * OUT_CHANNELS;
        const u32 across = ceil_div(values, job.columns), down = ceil_div(job.size.y, ROWS);
        const u32 index = blockIdx.x - job.first_tile, band = index / across;
        z = band / down;
        y = (band - z * down) * ROWS;
        first = (index - band * across) * job.columns;
        rows = min(ROWS, job.size.y - y);
        columns = min(job.columns, values - first);
    }

    Column column(int place) const {
        const int x = u32(first + place) / OUT_CHANNELS, channel = u32(first + place) % OUT_CHANNELS;
        const i64 line = z * job.target_plane + y * job.target_pitch;
        return {x, channel, job.target + line + x * job.target_pixel + channel * job.target_channel, job.target_pitch};
    }

    const Source* pixel(int z, int y, int x) const {
        const u8* line = job.source + z * job.source_plane + y * job.source_pitch;
        return in_global(reinterpret_cast<const Source*>(line) + i64(x) * CHANNELS);
    }

    // The source pixel that lies under a result.
    const Source* under(int row, int x) const { return pixel(job.start.z + z, job.start.y + y + row, job.start.x + x); }
};

// Stores `compute(row, column)`.
template <class Compute> __forceinline__ void each_place(const Strip& strip, Compute compute) {
    constexpr int AT_ONCE = 4;  // a store would hold up the loads after it
    if (threadIdx.x >= strip.columns) return;
    const Column column = strip.column(threadIdx.x);
    ROLLED for (int top = 0; top < strip.rows; top += AT_ONCE) {
        Result results[AT_ONCE];
        UNROLL for (int r = 0; r < AT_ONCE; r++)
            results[r] = compute(min(top + r, strip.rows - 1), column);
        UNROLL for (int r = 0; r < AT_ONCE; r++)
            if (top + r < strip.rows) column.store(top + r, results[r]);
    }
}

// Stores `compute(source pixel, result's channel)`.
template <class Compute> __forceinline__ void each_value(const Strip& strip, Compute compute) {
    each_place(strip, [&](int row, const Column& column) {
        return compute(strip.under(row, column.x), column.channel);
    });
}

// Calls `look(value, channel)`, and stores nothing.
template <class Look> __forceinline__ void each_source(const Strip& strip, Look look) {
    if (threadIdx.x >= strip.columns) return;
    const Column column = strip.column(threadIdx.x);
    for (int row = 0; row < strip.rows; row++) look(strip.under(row, column.x)[column.channel], column.channel);
}
