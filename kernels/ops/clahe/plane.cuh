// What CLAHE's kernels know of a plane, whose pixels have the PixelFormat FORMAT.
#pragma once
#include "cuda/pixel_format.cuh"

using Level = FORMAT::Level;

constexpr int SET = FORMAT::IS_RGB ? 3 : 1, SETS = FORMAT::COLOURS / SET;  // a set of colours shares its tables
constexpr int BLACK = Limits<Level>::LOWEST, WEIGHT_BITS = 8 * sizeof(Level) + 4, ONE = 1 << WEIGHT_BITS;
constexpr int STEP_BITS = 48, LUMA_BITS = 14;

enum Axis { DOWN, ACROSS };

// The tile whose centre lies before a position, and the weight of the next one.
struct Between {
    int tile;
    u32 weight;
};

// Of levels that count from black.
template <class T> __forceinline__ int luma_of(const T* set) {
    if (SET == 1) return set[0];
    return (set[0] * 4899 + set[1] * 9617 + set[2] * 1868 + (1 << LUMA_BITS - 1)) >> LUMA_BITS;
}

// cuda.py fills it.
struct Plane {
    FORMAT format;
    const u8* source;
    i64 pitch;
    Level* tables;  // by set, row and column of tiles, and level; their entries count from black
    double clip;
    i64 steps[2];
    int size[2], tiles[2], tile_size[2];

    int levels() const { return int(format.high) - BLACK + 1; }
    int from_black(Level level) const { return min(int(level), int(format.high)) - BLACK; }

    bool is_seen(const Level* pixel, int set) const {
        bool seen = true;
        UNROLL for (int c = 0; c < SET; c++) seen &= !format.is_unseen(pixel, set * SET + c);
        return seen;
    }

    int luma(const Level* pixel, int set) const {
        int colours[SET];
        UNROLL for (int c = 0; c < SET; c++) colours[c] = from_black(pixel[set * SET + c]);
        return luma_of(colours);
    }

    Between between(Axis axis, int position) const {
        const int twice = u64(steps[axis]) * u32(position) >> STEP_BITS - WEIGHT_BITS - 1;
        const int place = min(max((twice + 1 >> 1) - ONE / 2, 0), (tiles[axis] - 1) * ONE);
        return {place >> WEIGHT_BITS, u32(place) % ONE};
    }

    // A tile past the last has no weight.
    u32 entry(int set, int row, int column, int luma) const {
        const int line = set * tiles[DOWN] + min(row, tiles[DOWN] - 1);
        const int tile = line * tiles[ACROSS] + min(column, tiles[ACROSS] - 1);
        return __ldg(tables + i64(tile) * levels() + luma) & (1 << 8 * sizeof(Level)) - 1;
    }

    int equalized(int set, Between y, Between x, int luma) const {
        const auto across = [&](int row) {
            const u64 before = entry(set, row, x.tile, luma), after = entry(set, row, x.tile + 1, luma);
            return before * (ONE - x.weight) + after * x.weight;
        };
        const u64 sum = across(y.tile) * (ONE - y.weight) + across(y.tile + 1) * y.weight;
        return (sum + (1ull << 2 * WEIGHT_BITS - 1)) >> 2 * WEIGHT_BITS;
    }
};

__forceinline__ const Plane& plane_at(const void* address) { return *in_global(static_cast<const Plane*>(address)); }
