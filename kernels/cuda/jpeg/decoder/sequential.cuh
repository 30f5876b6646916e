// The coefficients of a file with one scan. A thread takes a stretch of its stream.
//
// Huffman codes soon fall into step wherever they are entered. So a stretch is walked from a guess, and again
// whenever its neighbour knows better (Weissenberger and Schmidt, arXiv 2111.09219). Prefix sums then tell
// each its first block and its DC values, and a last walk stores and checks what it reads.
#pragma once
#include "cuda/jpeg/decoder/codes.cuh"
#include "cuda/scan.cuh"

constexpr int MOST_ROUNDS = 512;  // each settles one more stretch at least, even of a flat picture

class Walk {
public:
    int blocks = 0, dc[COMPONENTS] = {};
    bool is_faulty = false;

    Walk(const File& file, int stretch) : file(file), scan(file.frame->scans[0]) {
        const u32 state = file.stretches[stretch].entry;
        position = 8 * stretch * STRETCH_BYTES + (state >> 16), k = u8(state >> 8), place = u8(state);
        stop = 8 * min((stretch + 1) * STRETCH_BYTES, file.starts[scan.intervals()]);
        for (int last = scan.intervals() - 1; interval < last;) {
            const int middle = (interval + last + 1) / 2;
            if (8 * file.starts[middle] > position) last = middle - 1;
            else interval = middle;
        }
    }

    u32 state() const { return (position - stop) << 16 | k << 8 | place; }

    // The stretch whose sums begin with this interval.
    int restarting_stretch() const { return (file.starts[interval] - 1) / STRETCH_BYTES; }

    template <bool STORES>
    __forceinline__ void run() {
        const int all_blocks = file.blocks(), unit_blocks = file.unit_blocks();
        int end = 8 * file.starts[interval + 1], component = file.component_at(place);
        while (position < stop) {
            const Code code = tables[k > 0][component].decode(window_at(file.stream, position));
            const int next = position + code.length + code.size();
            if (next <= end) {
                int value = code.value();
                if (k == 0) {
                    UNROLL for (int c = 0; c < COMPONENTS; c++)
                        if (c == component) value = dc[c] += value;
                } else {
                    k = code.ends_band() ? COEFFICIENTS - 1 : k + code.zeros();
                }
                is_faulty |= !code.exists() || k >= COEFFICIENTS || blocks >= all_blocks || value != short(value);
                if (STORES && value && !is_faulty) file.block(blocks)[k] = value;
                position = next;
                if (++k >= COEFFICIENTS) {
                    k = 0, blocks++, place = place + 1 < unit_blocks ? place + 1 : 0;
                    component = file.component_at(place);
                }
            }
            if (next >= end) {  // only the padding of a byte may be left
                interval++;
                is_faulty |= end - position >= 8 || k;
                is_faulty |= blocks != min(interval * scan.interval_units, scan.units) * unit_blocks;
                position = end, k = place = component = dc[0] = dc[1] = dc[2] = 0;
                if (position < stop) end = 8 * file.starts[interval + 1];
            }
        }
    }

private:
    const File& file;
    const Scan& scan;
    int position, stop, interval = 0;
    int k, place;  // the next coefficient, and its block's place in the unit
};

// Loads the scan's tables, and returns how many stretches it has.
__forceinline__ int open_scan(const File& file) {
    if (file.is_progressive || !file.frame->scan_count) return 0;
    const Scan& scan = file.frame->scans[0];
    const int kind = threadIdx.x / WARP % 2, component = threadIdx.x / WARP / 2;
    if (component < file.components()) tables[kind][component].read(file.bytes + scan.tables[kind][component]);
    __syncthreads();
    return ceil_div(file.starts[scan.intervals()], STRETCH_BYTES);
}

// Walks those stretches until each begins as the one before it ends. False if that takes too long.
__forceinline__ bool settle(const File& file, int first, int stop) {
    __shared__ int stale[THREADS], stale_count;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        if (threadIdx.x == 0) stale_count = 0;
        __syncthreads();
        for (int i = first + threadIdx.x; i < stop; i += THREADS) {
            Stretch& stretch = file.stretches[i];
            const u32 entry = i > first ? file.stretches[i - 1].exit : stretch.entry;
            if (stretch.is_walked && stretch.entry == entry) continue;
            const int slot = atomicAdd(&stale_count, 1);
            if (slot < THREADS) stale[slot] = i, stretch.entry = entry;
        }
        __syncthreads();
        if (!stale_count) return true;
        if (threadIdx.x < stale_count) {
            Stretch& stretch = file.stretches[stale[threadIdx.x]];
            Walk walk(file, stale[threadIdx.x]);
            walk.run<false>();
            stretch = {stretch.entry, walk.state(), true, walk.blocks, {walk.dc[0], walk.dc[1], walk.dc[2]}};
        }
        __syncthreads();
    }
    return false;
}

extern "C" __global__ void __launch_bounds__(THREADS) settle_tiles(ON_TILES) {
    const Tile tile(files, tile_ends, file_count);
    const int count = open_scan(tile.file), first = tile.number * THREADS;
    settle(tile.file, first, min(first + THREADS, count));
}

// Settles the seams between a file's tiles, and sums.
extern "C" __global__ void __launch_bounds__(THREADS) settle_files(const File* __restrict__ files) {
    const File file = files[blockIdx.x];
    const int count = open_scan(file);
    if (!settle(file, 0, count)) file.doubt();
    Stretch carried = {};
    for (int first = 0; first < count; first += THREADS) {
        const int i = first + threadIdx.x;
        Stretch stretch = i < count ? file.stretches[i] : Stretch{};
        const auto accumulate = [](int& value, int& carry) {
            u32 total;
            value = carry + sum_before<THREADS>(u32(value), total);
            carry += total;
        };
        accumulate(stretch.blocks, carried.blocks);
        UNROLL for (int c = 0; c < COMPONENTS; c++) accumulate(stretch.dc[c], carried.dc[c]);
        if (i < count) file.stretches[i] = stretch;
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) decode_sequential(ON_TILES) {
    const Tile tile(files, tile_ends, file_count);
    const File& file = tile.file;
    const int i = tile.number * THREADS + threadIdx.x;
    if (i >= open_scan(file)) return;
    Walk walk(file, i);
    const Stretch &stretch = file.stretches[i], &restarting = file.stretches[walk.restarting_stretch()];
    walk.blocks = stretch.blocks;
    UNROLL for (int c = 0; c < COMPONENTS; c++) walk.dc[c] = u32(stretch.dc[c]) - restarting.dc[c];
    walk.run<true>();
    if (walk.is_faulty) file.doubt();
}
