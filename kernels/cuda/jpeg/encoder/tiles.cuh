// What every kernel of the encoder shares. Needs CHANNELS (1 or 3) and SUBSAMPLED (4:2:0 or not).
//
// A unit is JPEG's minimum coded unit: the 8x8 blocks of all components that cover one square of pixels.
// A tile is TILE consecutive blocks of one image, in the order of the file, with one thread for each.
#pragma once
#include "cuda/jpeg/encoder/image.cuh"
#include "cuda/scan.cuh"

constexpr int TILE = 192;
constexpr int LUMA_BLOCKS = SUBSAMPLED ? 4 : 1;
constexpr int UNIT_BLOCKS = LUMA_BLOCKS + CHANNELS - 1;
constexpr int UNIT_SIDE = SUBSAMPLED ? 16 : 8;
constexpr int TILE_UNITS = TILE / UNIT_BLOCKS;

// Tiles are numbered through the batch. Each has an owner: the image that it is a part of.
struct Owner {
    int image_index, first_tile, units;
};

// The tile of this thread block, and the 8x8 block of this thread.
struct Tile : Owner {
    Image image;

    Tile(const Image* images, const Owner* owners) : Owner(owners[blockIdx.x]), image(images[image_index]) {}

    int first_unit() const { return (int(blockIdx.x) - first_tile) * TILE_UNITS; }
    bool is_first() const { return first_unit() == 0; }
    bool is_last() const { return first_unit() + TILE_UNITS >= units; }

    int unit() const { return first_unit() + int(threadIdx.x) / UNIT_BLOCKS; }
    int place_in_unit() const { return threadIdx.x % UNIT_BLOCKS; }
    bool has_block() const { return unit() < units; }
    bool is_chroma() const { return place_in_unit() >= LUMA_BLOCKS; }
};

// Coefficients are 16 bits each, in zigzag order. A tile keeps the same eight of all its blocks side by side,
// so that a warp's accesses coalesce.
__forceinline__ i64 octet_index(int tile, int block, int octet) { return (i64(tile) * 8 + octet) * TILE + block; }
