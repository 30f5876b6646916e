// From planes of samples to upright pixels, with libjpeg's "fancy" upsampling and its colours.
// A thread block takes a square, which is compact in the planes too however the picture is turned.
#pragma once
#include "cuda/jpeg/decoder/file.cuh"

constexpr int PATCH_SIDE = 16;
static_assert(PATCH_SIDE * PATCH_SIDE == THREADS);

// One axis of the chroma planes.
struct ChromaAxis {
    int shift, length;  // from a pixel to its sample, and how many are real
    bool is_blended;

    ChromaAxis(const File& file, int pixels, int luma_blocks, int chroma_blocks) {
        const int ratio = luma_blocks * file.side(0) / (chroma_blocks * file.side(1));
        shift = ratio / 2, length = ceil_div(pixels * chroma_blocks * file.side(1), 8 * luma_blocks);
        is_blended = ratio == 2 && file.side(0) > 1;
    }

    int nearest(int pixel) const { return pixel >> shift; }
    int second(int pixel) const {
        return is_blended ? min(max(nearest(pixel) + (pixel & 1 ? 1 : -1), 0), length - 1) : nearest(pixel);
    }
};

struct Chroma {
    ChromaAxis rows, columns;
    i64 pitch;

    Chroma(const File& file)
        : rows(file, file.height, file.down(0), max(file.down(1), 1)),
          columns(file, file.width, file.across(0), max(file.across(1), 1)), pitch(file.pitch(1)) {
        if (columns.is_blended && columns.length <= 2) rows.is_blended = columns.is_blended = false;
    }

    // Three quarters of the nearest sample and a quarter of the second, each way. Halves go up and down in turn.
    __forceinline__ int at(const u8* plane, int y, int x) const {
        const u8 *near = plane + rows.nearest(y) * pitch, *far = plane + rows.second(y) * pitch;
        const auto column = [&](int i) { return 3 * __ldg(near + i) + __ldg(far + i); };
        const int bias = rows.is_blended && columns.is_blended ? 8 - (x & 1) : 4 << ((rows.is_blended ? y : x) & 1);
        return ((3 * column(columns.nearest(x)) + column(columns.second(x)) + bias) >> 4) - 128;
    }
};

__forceinline__ u8 tinted(int luma, int difference) { return min(max(luma + ((difference + 32768) >> 16), 0), 255); }

extern "C" __global__ void __launch_bounds__(THREADS) write_pixels(ON_TILES) {
    const Tile tile(files, tile_ends, file_count);
    const File& file = tile.file;
    if (!file.frame->scan_count) return;
    const bool is_transposed = file.orientation >= 5, is_grey = file.components() == 1;
    const bool is_upside_down = (file.orientation - 1) & 2, is_mirrored = file.orientation & 2;
    const int height = ceil_div(is_transposed ? file.width : file.height, file.shrink);
    const int width = ceil_div(is_transposed ? file.height : file.width, file.shrink);
    const int tiles_across = ceil_div(width, TILE_SIDE);
    const int top = tile.number / tiles_across * TILE_SIDE, left = tile.number % tiles_across * TILE_SIDE;
    const Chroma chroma(file);
    const u8 *lumas = file.plane(0), *blues = file.plane(1), *reds = file.plane(2);
    const i64 luma_pitch = file.pitch(0);

    for (int row = top + threadIdx.x / PATCH_SIDE; row < min(top + TILE_SIDE, height); row += PATCH_SIDE) {
        for (int column = left + threadIdx.x % PATCH_SIDE; column < min(left + TILE_SIDE, width);
             column += PATCH_SIDE) {
            const int down = is_upside_down ? height - 1 - row : row, along = is_mirrored ? width - 1 - column : column;
            const int y = is_transposed ? along : down, x = is_transposed ? down : along;
            const int luma = __ldg(lumas + y * luma_pitch + x);
            const int blue = is_grey ? 0 : chroma.at(blues, y, x), red = is_grey ? 0 : chroma.at(reds, y, x);
            u8* pixel = in_global(file.pixels) + (i64(row) * width + column) * file.channels;
            pixel[0] = tinted(luma, 91881 * red);
            if (file.channels == 1) continue;
            pixel[1] = tinted(luma, -22554 * blue - 46802 * red);
            pixel[2] = tinted(luma, 116130 * blue);
        }
    }
}
