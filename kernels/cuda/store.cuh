// Writes a tile of results: retouched, mirrored, through a table, and in any layout.
#pragma once
#include "cuda/span.cuh"
#include "cuda/tile.cuh"

enum Layout { INTERLEAVED, PLANAR, SCATTERED };

template <bool FIRST, class A, class B> struct Either { using Type = A; };
template <class A, class B> struct Either<false, A, B> { using Type = B; };
using Value = Either<HAS_TABLE, u8, Element>::Type;

// An odd number of chunks puts eight rows into different banks.
constexpr int RESULT_PITCH = TILE_VALUES + CHUNK / sizeof(Value);
__shared__ __align__(16) Value results[ROWS * RESULT_PITCH];
__shared__ __align__(16) Element table[HAS_TABLE ? OUT_CHANNELS * 256 : CHUNK];

constexpr int CHUNK_ELEMENTS = CHUNK / sizeof(Element);
constexpr int ROW_LINES = LAYOUT == INTERLEAVED ? 1 : OUT_CHANNELS, PIXEL_ELEMENTS = OUT_CHANNELS / ROW_LINES;
constexpr int LINE_CHUNKS = TILE_PIXELS * PIXEL_ELEMENTS / CHUNK_ELEMENTS;

// Needs a barrier before `store_tile`.
__forceinline__ void load_table(const Job& job) {
    if (!HAS_TABLE) return;
    for (int i = threadIdx.x; i < sizeof table / CHUNK; i += THREADS)
        reinterpret_cast<uint4*>(table)[i] = __ldg(static_cast<const uint4*>(job.table) + i);
}

// Where a tile goes. A line is a row, or one channel of a row, and is written from left to right.
struct Destination {
    u8* corner;
    i64 pitch, pixel_stride, channel_stride;
    int lines, length;
    int first_value, value_step;

    Destination(const Tile& tile) {
        const Job& job = tile.job;
        const bool is_mirrored = job.target_pixel < 0;
        const int leftmost = is_mirrored ? tile.pixels - 1 : 0;
        corner = job.target + tile.z * job.target_plane + tile.y * job.target_pitch +
                 (tile.x + leftmost) * job.target_pixel;
        pitch = job.target_pitch, channel_stride = job.target_channel;
        pixel_stride = is_mirrored ? -job.target_pixel : job.target_pixel;
        lines = tile.rows * ROW_LINES, length = tile.pixels * PIXEL_ELEMENTS;
        first_value = leftmost * CHANNELS, value_step = is_mirrored ? -CHANNELS : CHANNELS;
    }

    Element* start(u32 line) const {
        u8* address = corner + line / ROW_LINES * pitch + line % ROW_LINES * channel_stride;
        return in_global(reinterpret_cast<Element*>(address));
    }

    // How many of a line's elements come before its first aligned chunk.
    int head(u32 line) const { return u32(-u64(start(line))) % CHUNK / sizeof(Element); }

    bool is_aligned() const {
        const i64 strides = pitch | (ROW_LINES > 1 ? channel_stride : 0);
        return (u64(corner) | strides | length * sizeof(Element)) % CHUNK == 0;
    }

    // Channels that a table adds look up the last real one.
    Element element(u32 line, u32 index) const {
        const int channel = line % ROW_LINES + index % PIXEL_ELEMENTS, pixel = index / PIXEL_ELEMENTS;
        const int offset = OUT_CHANNELS > CHANNELS ? min(channel, CHANNELS - 1) : channel;
        const int column = first_value + pixel * value_step + offset;
        const Value value = results[line / ROW_LINES * RESULT_PITCH + column];
        return HAS_TABLE ? table[channel * 256 + value] : value;
    }

    uint4 converted(u32 line, int index) const {
        Words<4> chunk = {};
        UNROLL for (int byte = 0; byte < CHUNK; byte += sizeof(Element))
            chunk.words[byte / 4] += u32(element(line, index + byte / sizeof(Element))) << byte % 4 * 8;
        return as_vector(chunk);
    }

    uint4 copied(u32 line, int index) const {
        const Value* values = results + line * RESULT_PITCH + index;
        if (index % CHUNK_ELEMENTS == 0) return *reinterpret_cast<const uint4*>(values);
        Span<4, uint4> span;
        span.fetch_all(reinterpret_cast<const u8*>(values));
        return as_vector(span.aligned());
    }
};

template <bool IS_COPY>
__forceinline__ void store_chunks(const Destination& to) {
    const u32 chunk = threadIdx.x % LINE_CHUNKS, top = threadIdx.x / LINE_CHUNKS;
    constexpr int LINES_AT_ONCE = THREADS / LINE_CHUNKS;
    if (top >= LINES_AT_ONCE) return;
    ROLLED for (u32 line = top; line < to.lines; line += LINES_AT_ONCE) {
        const int index = to.head(line) + chunk * CHUNK_ELEMENTS;
        if (index + CHUNK_ELEMENTS > to.length) continue;
        *reinterpret_cast<uint4*>(to.start(line) + index) =
            IS_COPY ? to.copied(line, index) : to.converted(line, index);
    }
}

// What lies before each line's first chunk and after its last.
__forceinline__ void store_ends(const Destination& to) {
    const int place = threadIdx.x % CHUNK_ELEMENTS;
    constexpr int LINES_AT_ONCE = THREADS / CHUNK_ELEMENTS;
    ROLLED for (u32 line = threadIdx.x / CHUNK_ELEMENTS; line < to.lines; line += LINES_AT_ONCE) {
        const int head = min(to.head(line), to.length);
        const int tail = to.length - u32(to.length - head) % CHUNK_ELEMENTS + place;
        if (place < head) to.start(line)[place] = to.element(line, place);
        if (tail < to.length) to.start(line)[tail] = to.element(line, tail);
    }
}

__forceinline__ void store_scattered(const Destination& to) {
    for (u32 i = threadIdx.x; i < to.lines * TILE_PIXELS; i += THREADS) {
        const u32 pixel = i / ROW_LINES % TILE_PIXELS;
        const u32 line = i / (ROW_LINES * TILE_PIXELS) * ROW_LINES + i % ROW_LINES;
        if (pixel >= to.length) continue;
        to.start(line)[pixel * (to.pixel_stride / sizeof(Element))] = to.element(line, pixel);
    }
}

// `results` must be complete, and behind a barrier.
__forceinline__ void store_tile(const Tile& tile) {
#ifdef RETOUCHES  // such a program begins with ops/retouch/tile.cuh
    retouch_in_turn<RESULT_PITCH, RETOUCHES>(tile, results, tile.job.retouches);
    __syncthreads();
#endif
    const Destination to(tile);
    if (LAYOUT == SCATTERED) return store_scattered(to);
    if (!HAS_TABLE && ROW_LINES == 1 && to.value_step > 0) store_chunks<true>(to);
    else store_chunks<false>(to);
    if (!to.is_aligned()) store_ends(to);
}
