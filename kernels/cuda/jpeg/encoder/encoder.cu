// A baseline JPEG encoder for a ragged batch. This file turns the bit stream into whole files.
#include "cuda/jpeg/encoder/huffman.cuh"
#include "cuda/jpeg/encoder/transform.cuh"

constexpr int SCAN_THREADS = 1024;
constexpr int END_MARKER_BYTES = 2;

// Replaces each of `count` values by the sum of those before it, and appends the total. One thread block.
extern "C" __global__ void __launch_bounds__(SCAN_THREADS) accumulate(u64* values, int count) {
    u64 carried = 0;
    for (int first = 0; first < count; first += SCAN_THREADS) {
        const int i = first + threadIdx.x;
        u64 total;
        const u64 before = sum_before<SCAN_THREADS>(i < count ? values[i] : 0, total);
        if (i < count) values[i] = carried + before;
        carried += total;
    }
    if (threadIdx.x == 0) values[count] = carried;
}

// The bytes of the stream whose first bit is this tile's.
struct Share {
    const u8* bytes;
    int count;

    Share(const Tile& tile, const u64* bits_before, const u8* stream) {
        const u64 first = (stream_position(tile, bits_before, blockIdx.x) + 7) / 8;
        bytes = stream + first;
        count = (stream_position(tile, bits_before, blockIdx.x + 1) + 7) / 8 - first;
    }
};

// In a file, a zero follows every 0xff of the stream, so that it cannot be taken for a marker.
extern "C" __global__ void __launch_bounds__(TILE)
measure_files(const Image* images, const Owner* owners, const u64* bits_before, const u8* stream, int header_bytes,
              u64* tile_bytes) {
    const Tile tile(images, owners);
    const Share share(tile, bits_before, stream);
    int mine = 0, total;
    for (int i = threadIdx.x; i < share.count; i += TILE) mine += 1 + (share.bytes[i] == 0xff);
    sum_before<TILE>(mine, total);
    if (threadIdx.x == 0)
        tile_bytes[blockIdx.x] = tile.is_first() * header_bytes + total + tile.is_last() * END_MARKER_BYTES;
}

// `header` suits every image but for its height and width, the four bytes from `size_offset` on.
extern "C" __global__ void __launch_bounds__(TILE)
write_files(const Image* images, const Owner* owners, const u64* bits_before, const u8* stream, int header_bytes,
            const u8* header, int size_offset, const u64* bytes_before, u8* __restrict__ files) {
    const Tile tile(images, owners);
    u8* out = files + bytes_before[blockIdx.x];
    if (tile.is_first()) {
        const u32 size = u32(tile.image.height) << 16 | tile.image.width;
        for (int i = threadIdx.x; i < header_bytes; i += TILE) {
            const u32 place = i - size_offset;
            out[i] = place < 4 ? size >> (24 - 8 * place) : header[i];
        }
        out += header_bytes;
    }
    const Share share(tile, bits_before, stream);
    for (int first = 0; first < share.count; first += TILE) {
        const int i = first + threadIdx.x;
        const u8 byte = i < share.count ? share.bytes[i] : 0;
        const int length = (i < share.count) + (byte == 0xff);
        int total;
        u8* mine = out + sum_before<TILE>(length, total);
        if (length > 0) mine[0] = byte;
        if (length > 1) mine[1] = 0;
        out += total;
    }
    if (tile.is_last() && threadIdx.x < END_MARKER_BYTES) out[threadIdx.x] = threadIdx.x ? 0xd9 : 0xff;
}
