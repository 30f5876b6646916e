// Equalize's table, applied to pixels as they are loaded.
#pragma once
#include "cuda/span.cuh"
#include "cuda/tile.cuh"

__shared__ __align__(16) u8 tones[EQUALIZES ? CHANNELS * 256 : 16];

// Needs a barrier before the first lookup.
__forceinline__ void load_tones(const Tile& tile) {
    if (!EQUALIZES) return;
    const u8* table = tile.job.tones + i64(tile.job.start.z + tile.z) * tile.job.tones_plane;
    for (int i = threadIdx.x; i < sizeof tones / CHUNK; i += THREADS)
        reinterpret_cast<uint4*>(tones)[i] = __ldg(reinterpret_cast<const uint4*>(table) + i);
}

__forceinline__ u8 toned(u8 level, int channel) { return EQUALIZES ? tones[channel * 256 + level] : level; }

// `position` counts the values before `levels` in their row.
template <int COUNT>
__forceinline__ Words<COUNT> toned(Words<COUNT> levels, u32 position) {
    if (!EQUALIZES) return levels;
    UNROLL for (int w = 0; w < COUNT; w++) {
        u32 found[4];
        UNROLL for (int i = 0; i < 4; i++) {
            const u32 row = (position + (4 * w + i) % CHANNELS) % CHANNELS * 256;
            found[i] = tones[__byte_perm(levels.words[w], row, 0x7650 + i)];
        }
        levels.words[w] = (found[0] + (found[1] << 8)) + ((found[2] + (found[3] << 8)) << 16);
    }
    return levels;
}
