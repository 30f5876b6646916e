// Retouches a tile of bytes in shared memory. A warp has a row, and a lane three words, which are whole pixels.
#pragma once
#include "cuda/span.cuh"
#include "cuda/tile.cuh"
#include "ops/retouch/retouch.cuh"

// Where a job's first result lies in the picture that a retouch sees, and which way each axis runs there.
struct Place {
    Triple origin, step;
};

// A thread only touches its own words, so one retouch may follow another without a barrier.
template <class Retouch, int ROW_BYTES>
__forceinline__ void retouch_tile(const Tile& tile, u8* values, const void* terms, Place place) {
    constexpr int WORDS = TILE_VALUES / WARP / 4, PIXELS = 4 * WORDS / CHANNELS;
    const int first = threadIdx.x % WARP * PIXELS;
    if (!terms_at<Retouch>(terms).applies || first >= tile.pixels) return;
    const Retouch changed(terms_at<Retouch>(terms));
    const int z = place.origin.z + place.step.z * (tile.job.first_plane + tile.z);
    const int left = place.origin.x + place.step.x * (tile.x + first);
    ROLLED for (int row = threadIdx.x / WARP; row < tile.rows; row += WARPS) {
        Words<WORDS>& words = *reinterpret_cast<Words<WORDS>*>(values + row * ROW_BYTES + first * CHANNELS);
        const Words<WORDS> given = words;
        const int y = place.origin.y + place.step.y * (tile.y + row);
        u8 before[4 * WORDS];
        Words<WORDS> after = {};
        UNROLL for (int i = 0; i < 4 * WORDS; i++) before[i] = given.byte(i);
        UNROLL for (int i = 0; i < 4 * WORDS; i++) {
            const Triple at = {z, y, left + place.step.x * (i / CHANNELS)};
            after.words[i / 4] |= u32(changed(before + i - i % CHANNELS, i % CHANNELS, at)) << i % 4 * 8;
        }
        words = after;
    }
}

// The job's record has a Place and the terms of each.
template <int ROW_BYTES, class First, class... Others>
__forceinline__ void retouch_in_turn(const Tile& tile, u8* values, const u8* record) {
    const u8* terms = record + sizeof(Place);
    retouch_tile<First, ROW_BYTES>(tile, values, terms, *in_global(reinterpret_cast<const Place*>(record)));
    if constexpr (sizeof...(Others) > 0)
        retouch_in_turn<ROW_BYTES, Others...>(tile, values, terms + sizeof(typename First::Terms));
}
