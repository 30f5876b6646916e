// Brings a tile and the halo of its window into shared memory, with the borders resolved.
#pragma once
#include "cuda/tones.cuh"

constexpr int PLANE_ROWS = ROWS + WINDOW_HEIGHT - 1, LOADED_ROWS = WINDOW_DEPTH * PLANE_ROWS;
constexpr int LOADED_CHUNKS = ceil_div(TILE_VALUES + (WINDOW_WIDTH - 1) * CHANNELS, CHUNK);
constexpr int ROWS_AT_ONCE = THREADS / LOADED_CHUNKS, THREAD_LOADS = ceil_div(LOADED_ROWS, ROWS_AT_ONCE);

// Where each loaded row has its x = 0.
__shared__ const u8* row_starts[LOADED_ROWS];

// What a tile's windows cover of the source. Its columns from `first` up to `stop` lie inside the image.
struct Reach {
    const Job& job;
    int front, top, left, height, width, first, stop;

    Reach(const Tile& tile) : job(tile.job) {
        front = job.start.z + tile.z, top = job.start.y + tile.y, left = job.start.x + tile.x;
        height = tile.rows + WINDOW_HEIGHT - 1, width = tile.pixels + WINDOW_WIDTH - 1;
        first = min(max(-left, 0), width), stop = min(max(job.bounds.x - left, first), width);
    }

    int z(u32 row) const { return front + (WINDOW_DEPTH > 1 ? row / PLANE_ROWS : 0); }
    // Below the job's last row, the source need not be in memory.
    int y(u32 row) const { return top + min(int(row % PLANE_ROWS), height - 1); }
    int loaded_rows() const { return LOADED_ROWS - PLANE_ROWS + height; }

    bool has_fill_rows() const {
        const bool has_all_planes = front >= 0 && front + WINDOW_DEPTH <= job.bounds.z;
        return job.border == CONSTANT && !(has_all_planes && top >= 0 && top + height <= job.bounds.y);
    }
};

__forceinline__ void find_rows(const Reach& reach) {
    const Job& job = reach.job;
    ROLLED for (u32 row = threadIdx.x; row < LOADED_ROWS; row += THREADS) {
        const int z = border_index(reach.z(row), job.bounds.z, job.border);
        const int y = border_index(reach.y(row), job.bounds.y, job.border);
        row_starts[row] = job.source + z * job.source_plane + y * job.source_pitch;
    }
}

// Each thread keeps to one chunk of the columns inside the image.
template <int ROW_BYTES, int MOST_IN_FLIGHT>
__forceinline__ void load_inside(const Reach& reach, u8* loaded) {
    constexpr int LOADS_IN_FLIGHT = ceil_div(THREAD_LOADS, ceil_div(THREAD_LOADS, MOST_IN_FLIGHT));
    const int column = threadIdx.x % LOADED_CHUNKS * CHUNK, top = threadIdx.x / LOADED_CHUNKS;
    const int first = max(reach.first * CHANNELS - column, 0);
    const int stop = min(reach.stop * CHANNELS - column, CHUNK);
    if (top >= ROWS_AT_ONCE || first >= stop) return;
    const i64 offset = i64(reach.left) * CHANNELS + column;
    const u32 wanted = ChunkSpan::covering(first, stop);
    ROLLED for (int base = top; base < reach.loaded_rows(); base += LOADS_IN_FLIGHT * ROWS_AT_ONCE) {
        ChunkSpan spans[LOADS_IN_FLIGHT];
        UNROLL for (int i = 0; i < LOADS_IN_FLIGHT; i++)
            spans[i].fetch(row_starts[min(base + i * ROWS_AT_ONCE, LOADED_ROWS - 1)] + offset, wanted);
        UNROLL for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            const int row = base + i * ROWS_AT_ONCE;
            const uint4 chunk = as_vector(toned(spans[i].aligned(), column));
            if (row < LOADED_ROWS) *reinterpret_cast<uint4*>(loaded + row * ROW_BYTES + column) = chunk;
        }
    }
}

// The other columns, a pixel at a time.
template <int ROW_BYTES>
__forceinline__ void load_outside(const Reach& reach, u8* loaded) {
    const Job& job = reach.job;
    const u32 columns = reach.first + reach.width - reach.stop, step = max(THREADS / columns, 1);
    ROLLED for (u32 i = threadIdx.x; i < columns * step; i += THREADS) {
        const int place = i % columns;
        const int column = place < reach.first ? place : reach.stop + place - reach.first;
        const i64 offset = i64(index_outside(reach.left + column, job.bounds.x, job.border)) * CHANNELS;
        const bool is_fill = job.border == CONSTANT;
        ROLLED for (int row = i / columns; row < reach.loaded_rows(); row += step) {
            const u8* pixel = is_fill ? job.fill : row_starts[row] + offset;
            UNROLL for (int c = 0; c < CHANNELS; c++) {
                const u8 level = __ldg(pixel + c);
                loaded[row * ROW_BYTES + column * CHANNELS + c] = is_fill ? level : toned(level, c);
            }
        }
    }
}

template <int ROW_BYTES>
__forceinline__ void fill_rows(const Reach& reach, u8* loaded) {
    const Job& job = reach.job;
    ROLLED for (int row = threadIdx.x / WARP; row < reach.loaded_rows(); row += WARPS) {
        if (is_inside(reach.z(row), job.bounds.z) && is_inside(reach.y(row), job.bounds.y)) continue;
        ROLLED for (int i = reach.first * CHANNELS + threadIdx.x % WARP; i < reach.stop * CHANNELS; i += WARP)
            loaded[row * ROW_BYTES + i] = job.fill[i % CHANNELS];
    }
}

// Each chunk that a thread has in flight hides latency and costs registers. Ends with a barrier.
template <int ROW_BYTES, int MOST_IN_FLIGHT>
__forceinline__ void load_tile(const Tile& tile, u8* loaded) {
    const Reach reach(tile);
    const bool has_outside = reach.first > 0 || reach.stop < reach.width, has_fill = reach.has_fill_rows();
    load_tones(tile);
    find_rows(reach);
    __syncthreads();
    load_inside<ROW_BYTES, MOST_IN_FLIGHT>(reach, loaded);
    __syncthreads();
    if (has_outside) load_outside<ROW_BYTES>(reach, loaded);
    if (has_fill) fill_rows<ROW_BYTES>(reach, loaded);
    if (has_outside || has_fill) __syncthreads();
}
