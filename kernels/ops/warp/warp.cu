// Warps uint8. Each 32 threads take a patch of the tile at a time, and read its source through the cache.
#include "ops/warp/position.cuh"
#include "cuda/store.cuh"
#include "cuda/tones.cuh"

constexpr int TAPS = BITS ? 2 : 1;  // along each axis
constexpr int PAIR_WORDS = ceil_div(TAPS * CHANNELS, 4);
constexpr int THREAD_ROWS = 8, ROW_STEP = WARP / PATCH_COLUMNS, PATCH_ROWS = THREAD_ROWS * ROW_STEP;
constexpr int PATCHES_ACROSS = TILE_PIXELS / PATCH_COLUMNS;
static_assert(ROWS % PATCH_ROWS == 0 && THREAD_ROWS % IN_FLIGHT == 0);

// The neighbours in one row of the source.
using Pair = Words<PAIR_WORDS>;

struct Plane {
    const u8* pixels;
    u32 pitch;
    int width, height;

    const u8* at(u32 row, u32 column) const { return pixels + u64(row) * pitch + column * CHANNELS; }

    bool surrounds(const Position& from) const {
        return is_inside(from.column(), width - (TAPS - 1)) && is_inside(from.row(), height - (TAPS - 1));
    }
};

// `weights` has the left pixel's in its low half. One shuffle of the bytes serves two channels.
__forceinline__ u32 mix_across(const Pair& pair, int channel, u32 weights) {
    const int even = channel & ~1, odd = min(even + 1, CHANNELS - 1);
    const u32 order = even | (even + CHANNELS) << 4 | odd << 8 | (odd + CHANNELS) << 12;
    const u32 levels = __byte_perm(pair.words[0], pair.words[PAIR_WORDS - 1], order);
    return channel == even ? __dp2a_lo(weights, levels, 0u) : __dp2a_hi(weights, levels, 0u);
}

__forceinline__ void mix(const Pair (&pairs)[TAPS], const Position& from, u8* result) {
    constexpr u32 ONE = 1 << BITS;
    const u32 weights = ONE + from.right() * 0xffff, below = from.below();
    UNROLL for (int c = 0; c < CHANNELS; c++) {
        if constexpr (BITS == 0) {
            result[c] = pairs[0].byte(c);
        } else {
            const u32 top = mix_across(pairs[0], c, weights), bottom = mix_across(pairs[TAPS - 1], c, weights);
            result[c] = (top * (ONE - below) + ONE * ONE / 2 + bottom * below) >> 2 * BITS;
        }
    }
}

// A thread's pixels, where all their neighbours lie in the source.
__forceinline__ void warp_inside(const Plane& plane, Position from, const Position& step, u8* result) {
    ROLLED for (int done = 0; done < THREAD_ROWS; done += IN_FLIGHT) {
        Span<PAIR_WORDS, u32> spans[IN_FLIGHT][TAPS];
        Position positions[IN_FLIGHT];
        UNROLL for (int i = 0; i < IN_FLIGHT; i++, from = from.plus(step, 1)) {
            positions[i] = from;
            const u8* corner = plane.at(from.row(), from.column());
            UNROLL for (int t = 0; t < TAPS; t++)
                spans[i][t].fetch(corner + t * plane.pitch, spans[i][t].covering(0, TAPS * CHANNELS));
        }
        UNROLL for (int i = 0; i < IN_FLIGHT; i++, result += ROW_STEP * RESULT_PITCH) {
            Pair pairs[TAPS];
            UNROLL for (int t = 0; t < TAPS; t++) pairs[t] = toned(spans[i][t].aligned(), 0);
            mix(pairs, positions[i], result);
        }
    }
}

// One pixel, any of whose neighbours may be fill.
__forceinline__ void warp_anywhere(const Plane& plane, const Position& from, u32 fill, u8* result) {
    const bool is_near = is_inside(from.column() + 1, plane.width + 1) && is_inside(from.row() + 1, plane.height + 1);
    if (!is_near) {
        UNROLL for (int c = 0; c < CHANNELS; c++) result[c] = fill >> 8 * c;
        return;
    }
    Pair pairs[TAPS] = {};
    UNROLL for (int t = 0; t < TAPS; t++) {
        UNROLL for (int i = 0; i < TAPS * CHANNELS; i++) {
            const int row = from.row() + t, column = from.column() + i / CHANNELS, c = i % CHANNELS;
            const bool is_pixel = is_inside(row, plane.height) && is_inside(column, plane.width);
            const u8 level = is_pixel ? toned(__ldg(plane.at(row, column) + c), c) : fill >> 8 * c;
            pairs[t].words[i / 4] |= u32(level) << i % 4 * 8;
        }
    }
    mix(pairs, from, result);
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) warp(TILE_PARAMETERS) {
    const Tile tile(jobs, owners, tiles_each);
    const Job& job = tile.job;
    load_table(job);
    load_tones(tile);
    if (EQUALIZES) __syncthreads();
    const u8* pixels = job.source + (job.start.z + tile.z) * job.source_plane;
    const Plane plane = {pixels, u32(job.source_pitch), job.bounds.x, job.bounds.y};
    const int lane = threadIdx.x % WARP, patches = ceil_div(tile.rows, PATCH_ROWS) * PATCHES_ACROSS;
    ROLLED for (u32 patch = threadIdx.x / WARP; patch < patches; patch += WARPS) {
        const int left = patch % PATCHES_ACROSS * PATCH_COLUMNS;
        if (left >= tile.pixels) continue;
        // Past the tile's edge, the source need not be in memory.
        const int column = left + lane % PATCH_COLUMNS, x = tile.x + min(column, tile.pixels - 1);
        const int top = patch / PATCHES_ACROSS * PATCH_ROWS + lane / PATCH_COLUMNS;
        const Mapping mapping(job);
        const Position step = Position{}.plus(mapping.down, ROW_STEP);
        Position from = mapping.at(job.start.x + x, job.start.y + tile.y + top);
        u8* result = results + top * RESULT_PITCH + column * CHANNELS;
        const bool is_whole = top + PATCH_ROWS - ROW_STEP < tile.rows;
        const bool is_within = plane.surrounds(from) && plane.surrounds(from.plus(step, THREAD_ROWS - 1));
        if (__all_sync(WHOLE_WARP, is_whole && is_within)) {
            warp_inside(plane, from, step, result);
        } else {
            u32 fill;
            memcpy(&fill, job.fill, sizeof fill);
            ROLLED for (int row = top; row < min(top + PATCH_ROWS, tile.rows); row += ROW_STEP) {
                warp_anywhere(plane, from, fill, result);
                from = from.plus(step, 1), result += ROW_STEP * RESULT_PITCH;
            }
        }
    }
    __syncthreads();
    store_tile(tile);
}
