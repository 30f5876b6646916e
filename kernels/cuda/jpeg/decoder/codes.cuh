// Huffman codes in a stream.
#pragma once
#include "cuda/jpeg/decoder/segments.cuh"

constexpr int QUICK_BITS = 10, SIXTEEN_ZEROS = 0xF0;

// A symbol, and the bits after it.
struct Code {
    int length, symbol;
    u32 following;

    bool exists() const { return length <= LONGEST_CODE; }
    int zeros() const { return symbol >> 4; }
    int size() const { return symbol & 15; }
    bool ends_band() const { return !size() && symbol != SIXTEEN_ZEROS; }

    int bits(int count) const { return __funnelshift_l(following, 0, count); }
    int value() const { return int(following) < 0 ? bits(size()) : bits(size()) + 1 - (1 << size()); }
};

// The 32 bits from `position` on.
__forceinline__ u32 window_at(const u32* stream, int position) {
    const u32* words = stream + (position >> 5);
    return __funnelshift_l(__ldg(words + 1), __ldg(words), position);
}

class HuffmanTable {
public:
    // By a whole warp, from a table that Segments has checked.
    void read(const u8* bytes) {
        const int lane = threadIdx.x % WARP;
        __syncwarp();
        if (lane <= LONGEST_CODE) {
            int count = 0, limit = 0;
            for (int n = 1; n <= lane; n++) count += bytes[n - 1], limit += bytes[n - 1] << (LONGEST_CODE - n);
            counts[lane] = count, limits[lane] = limit;
        }
        __syncwarp();
        for (int i = lane; i < counts[LONGEST_CODE]; i += WARP) symbols[i] = bytes[LONGEST_CODE + i];
        __syncwarp();
        for (int i = lane; i < 1 << QUICK_BITS; i += WARP) {
            const int entry = search(i << (LONGEST_CODE - QUICK_BITS));
            quick[i] = entry >> 8 <= QUICK_BITS ? entry : 0;
        }
        __syncwarp();
    }

    __forceinline__ Code decode(u32 window) const {
        int entry = quick[window >> (32 - QUICK_BITS)];
        if (!entry) entry = search(window >> (32 - LONGEST_CODE));
        return {entry >> 8, entry & 255, window << (entry >> 8)};
    }

private:
    // An entry is a code's length and its symbol, a byte each.
    u16 quick[1 << QUICK_BITS];
    // Windows of 16 bits below limits[n] begin with one of the first counts[n] codes, those of up to n bits.
    u16 limits[LONGEST_CODE + 1], counts[LONGEST_CODE + 1];
    u8 symbols[256];

    __forceinline__ int search(u32 window) const {
        if (window >= limits[LONGEST_CODE]) return (LONGEST_CODE + 1) << 8;
        int shorter = 0;
        UNROLL for (int step = LONGEST_CODE / 2; step > 0; step /= 2)
            shorter += window >= limits[shorter + step] ? step : 0;
        const int index = counts[shorter] + ((window - limits[shorter]) >> (LONGEST_CODE - 1 - shorter));
        return (shorter + 1) << 8 | symbols[index];
    }
};

__shared__ HuffmanTable tables[2][COMPONENTS];
