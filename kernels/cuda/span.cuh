// Wide loads from any address: rows of interleaved pixels are seldom aligned.
#pragma once
#include "cuda/types.cuh"

template <int COUNT>
struct Words {
    u32 words[COUNT];

    u32 byte(int i) const { return __byte_perm(words[i / 4], 0, 0x4440 + i % 4); }
};

__forceinline__ uint4 as_vector(Words<4> chunk) {
    return {chunk.words[0], chunk.words[1], chunk.words[2], chunk.words[3]};
}

// The aligned units that cover COUNT words. Fetching is apart from aligning, so that loads can overlap.
template <int COUNT, class Unit>
struct Span {
    static constexpr int SIZE = sizeof(Unit), UNIT_WORDS = SIZE / 4, UNITS = ceil_div(COUNT, UNIT_WORDS) + 1;
    u32 words[UNITS * UNIT_WORDS];
    int skew;

    // Bit p says whether a unit that ends at byte p holds any of the bytes `first` up to `stop`.
    static constexpr u32 covering(int first, int stop) { return (1u << (stop + SIZE - 1)) - (1u << first); }

    // Touches only the `wanted` units; the others are zero.
    __forceinline__ void fetch(const u8* address, u32 wanted) {
        skew = u64(address) % SIZE;
        const Unit* units = reinterpret_cast<const Unit*>(u64(address) & -u64(SIZE));
        UNROLL for (int i = 0; i < UNITS; i++) {
            Unit unit = {};  // left undefined, it would be copied from the last load, and wait for it
            if (wanted << skew & 1u << ((i + 1) * SIZE - 1)) unit = __ldg(units + i);
            memcpy(words + i * UNIT_WORDS, &unit, SIZE);
        }
    }

    // For shared memory, where a unit too many does no harm.
    __forceinline__ void fetch_all(const u8* address) {
        skew = u64(address) % SIZE;
        UNROLL for (int i = 0; i < UNITS; i++) {
            const Unit unit = reinterpret_cast<const Unit*>(address - skew)[i];
            memcpy(words + i * UNIT_WORDS, &unit, SIZE);
        }
    }

    __forceinline__ Words<COUNT> aligned() {
        UNROLL for (int step = UNIT_WORDS / 2; step > 0; step /= 2)
            UNROLL for (int i = 0; i < COUNT + step; i++)
                words[i] = skew & 4 * step ? words[i + step] : words[i];
        Words<COUNT> result;
        UNROLL for (int i = 0; i < COUNT; i++)
            result.words[i] = __funnelshift_r(words[i], words[i + 1], 8 * skew);
        return result;
    }
};

using ChunkSpan = Span<4, uint4>;
