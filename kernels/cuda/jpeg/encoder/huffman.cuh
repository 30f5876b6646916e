// From coefficients to bits. Every block is coded twice: to learn its length, then into its place.
#pragma once
#include "cuda/jpeg/encoder/tiles.cuh"

// For each symbol, its code << 8 | the code's length.
struct Codes {
    u32 dc[256], ac[256];
};

struct BitCounter {
    u32 count = 0;
    void put(u32, int length) { count += length; }
};

// Writes into zeroed words, of which it may share the first and the last with other threads.
struct BitWriter {
    u32* word;
    int filled;
    u64 pending = 0;

    BitWriter(u32* words, u64 position) : word(words + position / 32), filled(position % 32) {}

    void put(u32 bits, int length) {
        pending = pending << length | bits;
        filled += length;
        if (filled < 32) return;
        filled -= 32;
        store(pending >> filled);
    }
    void pad_to_byte() { put((1 << (-filled & 7)) - 1, -filled & 7); }
    void finish() {
        if (filled) store(pending << (32 - filled));
    }
    void store(u32 bits) { atomicOr(word++, __byte_perm(bits, 0, 0x0123)); }
};

// The symbol for a run of zeros and the size of the value after it, then the value itself.
template <class Sink>
__forceinline__ void put_value(Sink& sink, const u32* codes, int zeros, int value) {
    const int size = 32 - __clz(abs(value));
    const u32 code = codes[zeros << 4 | size];
    sink.put((code >> 8) << size | ((value - (value < 0)) & ((1 << size) - 1)), (code & 255) + size);
}

// The DC coefficient of the same component's previous block.
__forceinline__ int predicted_dc(const Tile& tile, const uint4* octets) {
    const int place = tile.place_in_unit();
    const int back = tile.is_chroma() ? UNIT_BLOCKS : place ? 1 : UNIT_BLOCKS - LUMA_BLOCKS + 1;
    const int block = int(threadIdx.x) - back;
    if (block >= 0) return short(octets[octet_index(blockIdx.x, block, 0)].x);
    return tile.is_first() ? 0 : short(octets[octet_index(blockIdx.x - 1, block + TILE, 0)].x);
}

template <class Sink>
__forceinline__ void put_block(Sink& sink, const Tile& tile, const uint4* octets, const Codes* tables) {
    const Codes& codes = tables[tile.is_chroma()];
    uint4 next = octets[octet_index(blockIdx.x, threadIdx.x, 0)];
    put_value(sink, codes.dc, 0, short(next.x) - predicted_dc(tile, octets));
    next.x &= 0xffff0000;
    int zeros = -1;  // the DC coefficient, now cleared, is no part of the first run
    _Pragma("unroll 1") for (int octet = 0; octet < 8; ++octet) {
        const u32 pairs[4] = {next.x, next.y, next.z, next.w};
        if (octet < 7) next = octets[octet_index(blockIdx.x, threadIdx.x, octet + 1)];
        if (!(pairs[0] | pairs[1] | pairs[2] | pairs[3])) {
            zeros += 8;
            continue;
        }
        UNROLL for (int i = 0; i < 8; ++i) {
            const int value = short(pairs[i / 2] >> i % 2 * 16);
            if (!value) {
                ++zeros;
                continue;
            }
            _Pragma("unroll 1") for (; zeros > 15; zeros -= 16) put_value(sink, codes.ac, 15, 0);
            put_value(sink, codes.ac, zeros, value);
            zeros = 0;
        }
    }
    if (zeros) put_value(sink, codes.ac, 0, 0);  // the end of the block
}

// Where `tile` of the image begins in the bit stream, given the sum of the bits before each tile of the batch.
// Every image begins on a word, and one spare word each leaves room for that.
__forceinline__ u64 stream_position(const Tile& of, const u64* bits_before, int tile) {
    const u64 before_image = bits_before[of.first_tile];
    return (before_image / 32 + of.image_index) * 32 + bits_before[tile] - before_image;
}

extern "C" __global__ void __launch_bounds__(TILE)
measure_bits(const Image* images, const Owner* owners, const Codes* __restrict__ codes,
             const uint4* __restrict__ octets, u32* __restrict__ block_starts, u64* __restrict__ tile_bits) {
    const Tile tile(images, owners);
    BitCounter counter;
    if (tile.has_block()) put_block(counter, tile, octets, codes);
    u32 total;
    block_starts[i64(blockIdx.x) * TILE + threadIdx.x] = sum_before<TILE>(counter.count, total);
    if (threadIdx.x == 0) tile_bits[blockIdx.x] = total;
}

extern "C" __global__ void __launch_bounds__(TILE)
write_bits(const Image* images, const Owner* owners, const Codes* __restrict__ codes,
           const uint4* __restrict__ octets, const u32* block_starts, const u64* bits_before,
           u32* __restrict__ stream) {
    const Tile tile(images, owners);
    if (!tile.has_block()) return;
    const u32 start = block_starts[i64(blockIdx.x) * TILE + threadIdx.x];
    BitWriter writer(stream, stream_position(tile, bits_before, blockIdx.x) + start);
    put_block(writer, tile, octets, codes);
    if (tile.unit() == tile.units - 1 && tile.place_in_unit() == UNIT_BLOCKS - 1) writer.pad_to_byte();
    writer.finish();
}
