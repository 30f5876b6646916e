// Brings a tile and the halo of its window into shared memory, with the borders resolved.
#pragma once
#include "tones.cuh"

constexpr int PLANE_ROWS = ROWS + WINDOW_HEIGHT - 1, LOADED_ROWS = WINDOW_DEPTH * PLANE_ROWS;
constexpr int LOADED_CHUNKS = ceil_div(TILE_VALUES + (WINDOW_WIDTH - 1) * CHANNELS, CHUNK);
constexpr int ROWS_AT_ONCE = THREADS / LOADED_CHUNKS;
#ifndef LOADS_IN_FLIGHT
#define LOADS_IN_FLIGHT 4
#endif
constexpr int FILL = -1;

// Where each loaded row has its x = 0, or null if it is all fill or not needed.
__shared__ const u8* row_starts[LOADED_ROWS];

__noinline__ int index_outside(int position, u32 length, Border border) {
    if (border == CONSTANT) return FILL;
    if (border == CLAMP || length == 1) return position < 0 ? 0 : length - 1;
    const u32 period = border == WRAP ? length : border == REFLECT_101 ? 2 * length - 2 : 2 * length;
    const u32 phase = position < 0 ? period - 1 - u32(-1 - position) % period : position % period;
    return phase < length ? phase : period - phase - (border == REFLECT_1001);
}

__forceinline__ int border_index(int position, int length, Border border) {
    return u32(position) < u32(length) ? position : index_outside(position, length, border);
}

__forceinline__ void find_rows(const Tile& tile) {
    const Job& job = tile.job;
    for (int i = threadIdx.x; i < LOADED_ROWS; i += THREADS) {
        const int row = i % PLANE_ROWS;
        const int z = border_index(job.start.z + tile.z + i / PLANE_ROWS, job.bounds.z, job.border);
        const int y = border_index(job.start.y + tile.y + row, job.bounds.y, job.border);
        const bool is_read = row < tile.rows + WINDOW_HEIGHT - 1 && z != FILL && y != FILL;
        row_starts[i] = is_read ? job.source + z * job.source_plane + y * job.source_pitch : nullptr;
    }
}

// The tile's columns from `first` up to `stop` lie inside the image. Each thread keeps to one chunk of them.
template <int ROW_BYTES>
__forceinline__ void load_inside(int left, int first, int stop, u8* loaded) {
    const int column = threadIdx.x % LOADED_CHUNKS * CHUNK, top = threadIdx.x / LOADED_CHUNKS;
    const int first_byte = max(first * CHANNELS - column, 0), stop_byte = min(stop * CHANNELS - column, CHUNK);
    if (top >= ROWS_AT_ONCE || first_byte >= stop_byte) return;
    const i64 offset = i64(left) * CHANNELS + column;
    _Pragma("unroll 1") for (int base = top; base < LOADED_ROWS; base += LOADS_IN_FLIGHT * ROWS_AT_ONCE) {
        Span<4, GLOBAL_UNIT> spans[LOADS_IN_FLIGHT];
        UNROLL for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            const int row = base + i * ROWS_AT_ONCE;
            const u8* start = row < LOADED_ROWS ? row_starts[row] : nullptr;
            spans[i].fetch(in_global(start + offset), first_byte, start ? stop_byte : NOTHING);
        }
        UNROLL for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            const int row = base + i * ROWS_AT_ONCE;
            if (row >= LOADED_ROWS) break;
            *reinterpret_cast<uint4*>(loaded + row * ROW_BYTES + column) = as_vector(toned(spans[i].aligned(), column));
        }
    }
}

// The other columns, a pixel at a time.
template <int ROW_BYTES>
__forceinline__ void load_outside(const Job& job, int left, int first, int stop, int width, u8* loaded) {
    for (int i = threadIdx.x / WARP; i < first + width - stop; i += WARPS) {
        const int column = i < first ? i : stop + i - first;
        const int x = index_outside(left + column, job.bounds.x, job.border);
        for (int row = threadIdx.x % WARP; row < LOADED_ROWS; row += WARP) {
            if (!row_starts[row]) continue;
            const u8* pixel = row_starts[row] + i64(x) * CHANNELS;
            UNROLL for (int c = 0; c < CHANNELS; c++)
                loaded[row * ROW_BYTES + column * CHANNELS + c] = x == FILL ? job.fill[c] : toned(__ldg(pixel + c), c);
        }
    }
}

template <int ROW_BYTES>
__forceinline__ void fill_rows(const Tile& tile, int width, u8* loaded) {
    for (int row = threadIdx.x / WARP; row < LOADED_ROWS; row += WARPS) {
        if (row_starts[row] || row % PLANE_ROWS >= tile.rows + WINDOW_HEIGHT - 1) continue;
        for (int i = threadIdx.x % WARP; i < width * CHANNELS; i += WARP)
            loaded[row * ROW_BYTES + i] = tile.job.fill[i % CHANNELS];
    }
}

// Ends with a barrier.
template <int ROW_BYTES>
__forceinline__ void load_tile(const Tile& tile, u8* loaded) {
    const Job& job = tile.job;
    stage_tones(tile);
    find_rows(tile);
    const int left = job.start.x + tile.x, width = tile.pixels + WINDOW_WIDTH - 1;
    const int first = min(max(-left, 0), width), stop = min(max(job.bounds.x - left, first), width);
    const bool has_fill = job.border == CONSTANT;
    __syncthreads();
    load_inside<ROW_BYTES>(left, first, stop, loaded);
    __syncthreads();
    if (first == 0 && stop == width && !has_fill) return;
    load_outside<ROW_BYTES>(job, left, first, stop, width, loaded);
    if (has_fill) fill_rows<ROW_BYTES>(tile, width, loaded);
    __syncthreads();
}
