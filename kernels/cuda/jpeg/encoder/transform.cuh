// From pixels to quantised coefficients, rounding at every step as libjpeg's accurate integer path does.
#pragma once
#include "cuda/jpeg/dct.cuh"
#include "cuda/jpeg/encoder/tiles.cuh"

// The seventeenth word puts neighbouring blocks into different banks.
struct Samples {
    u32 words[17];
    u8& at(int y, int x) { return reinterpret_cast<u8*>(words)[8 * y + x]; }
};

struct Color {
    int luma, blue, red;
};

__forceinline__ Color color_at(const Image& image, int y, int x) {
    const u8* pixel = image.pixels + y * image.pitch + x * CHANNELS;
    if (CHANNELS == 1) return {__ldg(pixel), 0, 0};
    const int r = __ldg(pixel), g = __ldg(pixel + 1), b = __ldg(pixel + 2);
    constexpr int HALF = 1 << 15, CHROMA_ZERO = (128 << 16) + HALF - 1;
    return {(19595 * r + 38470 * g + 7471 * b + HALF) >> 16,
            (32768 * b - 11059 * r - 21709 * g + CHROMA_ZERO) >> 16,
            (32768 * r - 27439 * g - 5329 * b + CHROMA_ZERO) >> 16};
}

// One of the eight columns of the unit whose corner is `corner`. Past the image, its edge repeats.
__forceinline__ void gather_column(const Image& image, int2 corner, int column, Samples* unit) {
    const int x = min(corner.x + column, image.width - 1);
    UNROLL for (int row = 0; row < 8; ++row) {
        const Color color = color_at(image, min(corner.y + row, image.height - 1), x);
        unit[0].at(row, column) = color.luma;
        if (CHANNELS == 1) continue;
        unit[1].at(row, column) = color.blue;
        unit[2].at(row, column) = color.red;
    }
}

// The same for a column of 2x2 squares. Below the image, chroma repeats the last square and luma the last row.
__forceinline__ void gather_squares(const Image& image, int2 corner, int column, Samples* unit) {
    const int left = min(corner.x + 2 * column, image.width - 1), right = min(left + 1, image.width - 1);
    const int bias = 1 + column % 2;
    UNROLL for (int row = 0; row < 8; ++row) {
        const int y = corner.y + 2 * row;
        const int top = min(y, (image.height - 1) & ~1), bottom = min(y + 1, image.height - 1);
        const Color a = color_at(image, top, left), b = color_at(image, top, right);
        const Color c = color_at(image, bottom, left), d = color_at(image, bottom, right);
        u8* luma = &unit[row / 4 * 2 + column / 4].at(2 * row % 8, 2 * column % 8);
        luma[0] = y == top ? a.luma : c.luma;
        luma[1] = y == top ? b.luma : d.luma;
        luma[8] = c.luma;
        luma[9] = d.luma;
        unit[4].at(row, column) = (a.blue + b.blue + c.blue + d.blue + bias) >> 2;
        unit[5].at(row, column) = (a.red + b.red + c.red + d.red + bias) >> 2;
    }
}

__forceinline__ int2 corner_of(const Image& image, int unit) {
    const int across = ceil_div(image.width, UNIT_SIDE);
    return make_int2(unit % across * UNIT_SIDE, unit / across * UNIT_SIDE);
}

// A luma block wholly outside the image is a dummy: flat, at the level of the last real block before it.
// Returns the place in the unit of that block, or `place` itself if it is real.
__forceinline__ int last_real_block(const Image& image, int2 corner, int place) {
    if (!SUBSAMPLED || place >= LUMA_BLOCKS) return place;
    if (corner.y + 8 >= image.height) place = min(place, 1);
    return corner.x + 8 >= image.width ? place & ~1 : place;
}

// The 8-point DCT of Loeffler, Ligtenberg and Moschytz on v[0], v[STEP], ..., in place, divided by 2^SHIFT.
template <int STEP, int SHIFT>
__forceinline__ void dct(int* v) {
    int sum[4], difference[4];
    UNROLL for (int i = 0; i < 4; ++i) {
        sum[i] = v[i * STEP] + v[(7 - i) * STEP];
        difference[i] = v[i * STEP] - v[(7 - i) * STEP];
    }
    const auto put = [v](int i, int value) { v[i * STEP] = (value + (1 << (SHIFT - 1))) >> SHIFT; };

    put(0, (sum[0] + sum[3] + sum[1] + sum[2]) * fixed(1));
    put(4, (sum[0] + sum[3] - sum[1] - sum[2]) * fixed(1));
    const int outer = sum[0] - sum[3], inner = sum[1] - sum[2];
    const int even = (outer + inner) * fixed(0.541196100);
    put(2, even + outer * fixed(0.765366865));
    put(6, even - inner * fixed(1.847759065));

    const auto [a, b, c, d] = difference;
    const int odd = (a + b + c + d) * fixed(1.175875602);
    const int ac = odd - (a + c) * fixed(0.390180644), bd = odd - (b + d) * fixed(1.961570560);
    const int ad = (a + d) * fixed(0.899976223), bc = (b + c) * fixed(2.562915447);
    put(1, a * fixed(1.501321110) + ac - ad);
    put(3, b * fixed(3.072711026) + bd - bc);
    put(5, c * fixed(2.053119869) + ac - bc);
    put(7, d * fixed(0.298631336) + bd - ad);
}

// Division to the nearest, halves away from zero. `divisor` is (half of it, 2^32 over it rounded up).
__forceinline__ u32 quantize(int value, uint2 divisor) {
    const int size = __umulhi(abs(value) + divisor.x, divisor.y);
    return u16(value < 0 ? -size : size);
}

// `divisors` holds luma's 64, then chroma's, in zigzag order.
extern "C" __global__ void __launch_bounds__(TILE)
transform(const Image* images, const Owner* owners, const uint2* __restrict__ divisors, uint4* __restrict__ octets) {
    __shared__ Samples samples[TILE];
    const Tile tile(images, owners);
    const int columns = 8 * min(TILE_UNITS, tile.units - tile.first_unit());
    for (int i = threadIdx.x; i < columns; i += TILE) {
        const int2 corner = corner_of(tile.image, tile.first_unit() + i / 8);
        Samples* unit = samples + i / 8 * UNIT_BLOCKS;
        if (SUBSAMPLED) gather_squares(tile.image, corner, i % 8, unit);
        else gather_column(tile.image, corner, i % 8, unit);
    }
    __syncthreads();
    if (!tile.has_block()) return;

    const int place = tile.place_in_unit();
    const int real = last_real_block(tile.image, corner_of(tile.image, tile.unit()), place);
    const u32* words = samples[threadIdx.x - place + real].words;
    int block[64];
    UNROLL for (int i = 0; i < 64; ++i) block[i] = int(words[i / 4] >> i % 4 * 8 & 255) - 128;
    UNROLL for (int row = 0; row < 8; ++row) dct<1, FRACTION_BITS - GUARD_BITS>(block + 8 * row);
    UNROLL for (int column = 0; column < 8; ++column) dct<8, FRACTION_BITS + GUARD_BITS>(block + column);

    divisors += 64 * tile.is_chroma();
    UNROLL for (int octet = 0; octet < 8; ++octet) {
        u32 pairs[4] = {};
        UNROLL for (int i = 0; i < 8; ++i) {
            const int k = 8 * octet + i;
            if (k == 0 || real == place) pairs[i / 2] |= quantize(block[zigzag(k)], divisors[k]) << i % 2 * 16;
        }
        octets[octet_index(blockIdx.x, threadIdx.x, octet)] = make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
    }
}
