// Bytes are compared two at a time, as the high bytes of a word's halves. What lies in the low bytes only breaks ties.
#pragma once
#include "cuda/load.cuh"
#include "cuda/store.cuh"

constexpr int PITCH = LOADED_CHUNKS * CHUNK, CHUNKS_IN_FLIGHT = 5;
constexpr int BAND_ROWS = ROWS / WARPS;  // a warp's part of the tile

extern __shared__ __align__(16) u8 shared_memory[];

struct Pair {
    u32 halves;

    // The bytes at `offset` and two further on.
    __forceinline__ static Pair at(const u32* words, int offset) {
        const u32* word = words + offset / 4;
        if (offset % 4 < 2) return {offset % 4 ? word[0] : word[0] << 8};
        return {__funnelshift_r(word[0], word[1], 8 * (offset % 4 - 1))};
    }

    __forceinline__ Pair lower(Pair other) const { return {__vminu2(halves, other.halves)}; }
    __forceinline__ Pair higher(Pair other) const { return {__vmaxu2(halves, other.halves)}; }

    // One instruction from Hopper on.
    __forceinline__ Pair lowest(Pair b, Pair c) const { return {__vimin3_u16x2(halves, b.halves, c.halves)}; }
    __forceinline__ Pair highest(Pair b, Pair c) const { return {__vimax3_u16x2(halves, b.halves, c.halves)}; }
};

// The word whose pairs at 0 and 1 these are.
__forceinline__ u32 joined(Pair even, Pair odd) { return __byte_perm(even.halves, odd.halves, 0x7351); }
