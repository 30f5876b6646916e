// What a file's header says of its scan. The file is one that `suits_gpu`, so its segments can be followed.
#pragma once
#include "cuda/types.cuh"

enum Marker : u8 {
    STUFFING = 0x00,
    FRAME = 0xC0,
    HUFFMAN_TABLES = 0xC4,
    RESTART = 0xD0,  // and the next seven
    END = 0xD9,
    SCAN = 0xDA,
    RESTART_INTERVAL = 0xDD,
    ESCAPE = 0xFF,
};

constexpr int LONGEST_CODE = 16, MOST_UNIT_BLOCKS = 6;

inline int read_word(const u8* bytes) { return bytes[0] << 8 | bytes[1]; }

struct Code {
    int length, symbol;
    bool exists;
};

struct HuffmanTable {
    // Windows of 16 bits below limits[n] begin with one of the first counts[n] codes, those of up to n bits.
    u32 limits[LONGEST_CODE + 1], counts[LONGEST_CODE + 1];
    u8 symbols[256];

    // Returns where the table ends.
    const u8* read(const u8* bytes, const u8* stop) {
        for (int n = 1; n <= LONGEST_CODE; n++, bytes++) {
            counts[n] = counts[n - 1] + *bytes;
            limits[n] = limits[n - 1] + (*bytes << (LONGEST_CODE - n));
        }
        for (int i = 0; i < counts[LONGEST_CODE] && bytes < stop; i++) symbols[u8(i)] = *bytes++;
        return bytes;
    }

    __forceinline__ Code first_of(u32 window) const {
        int shorter = 0;
        UNROLL for (int step = LONGEST_CODE / 2; step > 0; step /= 2)
            shorter += window >= limits[shorter + step] ? step : 0;
        const u8 index = counts[shorter] + ((window - limits[shorter]) >> (LONGEST_CODE - 1 - shorter));
        const bool exists = window < limits[LONGEST_CODE];
        return {shorter + 1, exists ? symbols[index] : 0, exists};
    }
};

struct Header {
    HuffmanTable tables[2][4];  // for the first coefficient, and for the others
    u8 choices[MOST_UNIT_BLOCKS][2];
    int unit_blocks, units, restart_interval, scan_start;

    void read(const u8* file) {
        *this = {};
        int luma_blocks = 1;
        for (const u8* segment = file + 2; !scan_start;) {
            const u8 *body = segment + 4, *stop = segment + 2 + read_word(segment + 2);
            if (segment[1] == HUFFMAN_TABLES) {
                while (body + LONGEST_CODE < stop)
                    body = tables[*body >> 4 & 1][*body & 3].read(body + 1, stop);
            } else if (segment[1] == FRAME) {
                const int across = body[7] >> 4, down = body[7] & 15;
                units = ceil_div(read_word(body + 1), 8 * down) * ceil_div(read_word(body + 3), 8 * across);
                luma_blocks = across * down, unit_blocks = luma_blocks + body[5] - 1;
            } else if (segment[1] == RESTART_INTERVAL) {
                restart_interval = read_word(body);
            } else if (segment[1] == SCAN) {
                for (int block = 0; block < unit_blocks; block++) {
                    const u8 choice = body[2 + 2 * max(block + 1 - luma_blocks, 0)];
                    choices[block][0] = choice >> 4 & 3, choices[block][1] = choice & 3;
                }
                scan_start = stop - file;
            }
            segment = stop;
        }
    }

    int restarts() const { return restart_interval ? (units - 1) / restart_interval : 0; }
};
