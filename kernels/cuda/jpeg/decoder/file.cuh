// What the decoder's kernels know of a file.
//
// A unit is JPEG's minimum coded unit: the 8x8 blocks of all components that cover one patch of pixels.
// An interval is the part of a scan between two restart markers, or all of it.
#pragma once
#include "cuda/jpeg/dct.cuh"

constexpr int COMPONENTS = 3, MOST_SCANS = 32;
enum Kind { DC, AC };

// The lowest `count` bits, up to 31.
__forceinline__ u32 below(int count) { return (1u << count) - 1; }

struct Scan {
    int components;                // a bit for each
    int tables[2][COMPONENTS];     // by Kind: where in the file its Huffman table is, or 0
    int first, last;               // the coefficients that it codes,
    int shift, is_refinement;      // and their lowest bit, which is the only one in a refinement
    int units_across, units;       // in a scan of one component, a unit is a block
    int interval_units, first_interval;

    bool has(int component) const { return components >> component & 1; }
    bool is_interleaved() const { return __popc(components) > 1; }
    int intervals() const { return ceil_div(units, interval_units); }
};

struct Frame {
    u16 divisors[COMPONENTS][COEFFICIENTS];
    int scan_count;  // 0 if the segments are in doubt
    Scan scans[MOST_SCANS];
};

// STRETCH_BYTES of a sequential scan.
struct alignas(16) Stretch {
    u32 entry, exit;  // the states in which it is begun and left
    bool is_walked;
    int blocks, dc[COMPONENTS];  // what it adds; in the end, what all before it have added
};

static_assert(sizeof(Frame) <= 2560 && sizeof(Stretch) == 32, "as cuda.py has them");

struct File {
    const u8* bytes;
    u8* pixels;
    bool* is_in_doubt;
    Frame* frame;
    u32* stream;  // the scans' bits from the left, without stuffing and markers
    int* starts;  // the byte of the stream at which each interval begins, and then its end
    Stretch* stretches;
    short* coefficients;  // in zigzag order, and their blocks unit by unit
    u8* samples;          // a plane for each component
    int length, channels;
    int height, width, sampling, is_progressive, orientation, shrink;  // see coding.py

    void doubt() const { *is_in_doubt = true; }

    int components() const { return across(1) ? COMPONENTS : 1; }

    // A component's blocks in a unit: 1, 2 or 4 each way.
    int across(int component) const { return sampling >> (20 - 8 * component) & 15; }
    int down(int component) const { return sampling >> (16 - 8 * component) & 15; }

    int blocks_before(int component) const {
        return component ? across(0) * down(0) + (component - 1) * across(1) * down(1) : 0;
    }
    int unit_blocks() const { return blocks_before(COMPONENTS); }
    int component_at(int place) const { return (place >= blocks_before(1)) + (place >= blocks_before(2)); }

    int units_across() const { return ceil_div(width, 8 * across(0)); }
    int units() const { return units_across() * ceil_div(height, 8 * down(0)); }
    int blocks() const { return units() * unit_blocks(); }

    short* block(int index) const { return in_global(coefficients) + i64(index) * COEFFICIENTS; }

    // How many samples a block has each way. Where it spares upsampling, chroma is shrunk by less.
    int side(int component) const {
        const bool is_halved = across(0) == 2 * across(component) && down(0) == 2 * down(component);
        return min(8, (is_halved ? 16 : 8) / shrink);
    }
    u8* plane(int component) const { return in_global(samples) + i64(units()) * blocks_before(component) * 64; }
    int pitch(int component) const { return units_across() * across(component) * 8; }
};

#define ON_TILES const File* __restrict__ files, const int* __restrict__ tile_ends, int file_count

// This thread block's part of the batch.
struct Tile {
    File file;
    int number;

    Tile(ON_TILES) {
        int low = 0;
        for (int high = file_count - 1; low < high;) {
            const int middle = (low + high) / 2;
            if (tile_ends[middle] > blockIdx.x) high = middle;
            else low = middle + 1;
        }
        file = files[low], number = blockIdx.x - (low ? tile_ends[low - 1] : 0);
    }
};
