// From coefficients to samples, rounding at every step as libjpeg's accurate integer path does.
// A thread takes a block.
#pragma once
#include "cuda/jpeg/decoder/file.cuh"

// The inverse DCT of v[0], v[STEP], ..., in place, as SIDE averages and divided by 2^SHIFT.
template <int SIDE, int STEP, int SHIFT>
__forceinline__ void inverse_dct(int* v) {
    constexpr int BITS = SHIFT + (SIDE == 4) + 2 * (SIDE == 2);
    const int a = v[STEP], b = v[3 * STEP], c = v[5 * STEP], d = v[7 * STEP];
    const int p = v[2 * STEP], middle = v[4 * STEP] * fixed(1), q = v[6 * STEP];
    const int mean = v[0] * (fixed(1) << (BITS - SHIFT)) + (1 << (BITS - 1));
    const auto put = [v](int i, int even, int odd) {
        v[i * STEP] = (even + odd) >> BITS, v[(SIDE - 1 - i) * STEP] = (even - odd) >> BITS;
    };
    if (SIDE == 8) {
        const int even = (p + q) * fixed(0.541196100);
        const int outer = even + p * fixed(0.765366865), inner = even - q * fixed(1.847759065);
        const int odd = (a + b + c + d) * fixed(1.175875602);
        const int ac = odd - (a + c) * fixed(0.390180644), bd = odd - (b + d) * fixed(1.961570560);
        const int ad = (a + d) * fixed(0.899976223), bc = (b + c) * fixed(2.562915447);
        put(0, mean + middle + outer, a * fixed(1.501321110) + ac - ad);
        put(1, mean - middle + inner, b * fixed(3.072711026) + bd - bc);
        put(2, mean - middle - inner, c * fixed(2.053119869) + ac - bc);
        put(3, mean + middle - outer, d * fixed(0.298631336) + bd - ad);
    } else if (SIDE == 4) {
        const int even = p * fixed(1.847759065) - q * fixed(0.765366865);
        put(0, mean + even,
            a * fixed(2.562915447) + b * fixed(0.899976223) - c * fixed(0.601344887) - d * fixed(0.509795579));
        put(1, mean - even,
            a * fixed(1.061594337) - b * fixed(2.172734803) + c * fixed(1.451774981) - d * fixed(0.211164243));
    } else if (SIDE == 2) {
        put(0, mean,
            a * fixed(3.624509785) - b * fixed(1.272758580) + c * fixed(0.850430095) - d * fixed(0.720959822));
    } else {
        put(0, mean, 0);
    }
}

// libjpeg's vector code wraps at 16 bits and its plain code at 10, so beyond these they differ.
constexpr int VALUE_LIMIT = 1 << 14, SAMPLE_LIMIT = 1 << 9;

// Whether the first COUNT columns of the first ROWS rows lie in -LIMIT..LIMIT - 1.
template <int LIMIT, int ROWS, int COUNT>
__forceinline__ bool is_within(const int* block) {
    u32 bits = 0;
    UNROLL for (int i = 0; i < ROWS * COUNT; i++) bits |= block[i / COUNT * 8 + i % COUNT] + u32(LIMIT);
    return bits < 2 * LIMIT;
}

// False if a value is out of range.
template <int SIDE>
__forceinline__ bool write_samples(int* block, u8* target, int pitch) {
    if (!is_within<VALUE_LIMIT, 8, 8>(block)) return false;
    UNROLL for (int column = 0; column < 8; column++) inverse_dct<SIDE, 8, FRACTION_BITS - GUARD_BITS>(block + column);
    if (!is_within<VALUE_LIMIT, SIDE, 8>(block)) return false;
    UNROLL for (int row = 0; row < SIDE; row++) {
        inverse_dct<SIDE, 1, FRACTION_BITS + GUARD_BITS + 3>(block + 8 * row);
        struct alignas(SIDE) Row {
            u8 samples[SIDE];
        } result;
        UNROLL for (int x = 0; x < SIDE; x++) result.samples[x] = min(max(block[8 * row + x] + 128, 0), 255);
        *reinterpret_cast<Row*>(target + row * pitch) = result;
    }
    return is_within<SAMPLE_LIMIT, SIDE, SIDE>(block);
}

extern "C" __global__ void __launch_bounds__(THREADS) inverse_transform(ON_TILES) {
    const Tile tile(files, tile_ends, file_count);
    const File& file = tile.file;
    const int index = tile.number * THREADS + threadIdx.x;
    if (index >= file.blocks() || !file.frame->scan_count) return;
    const int unit = index / file.unit_blocks(), place = index % file.unit_blocks();
    const int component = file.component_at(place), own = place - file.blocks_before(component);
    const int across = file.across(component), side = file.side(component), pitch = file.pitch(component);
    const int row = unit / file.units_across() * file.down(component) + own / across;
    const int column = unit % file.units_across() * across + own % across;

    struct alignas(16) Octet {
        u16 values[8];
    };
    const Octet* coefficients = reinterpret_cast<const Octet*>(file.block(index));
    const Octet* divisors = reinterpret_cast<const Octet*>(in_global(file.frame)->divisors[component]);
    int block[COEFFICIENTS];
    UNROLL for (int octet = 0; octet < 8; octet++) {
        const Octet a = coefficients[octet], b = divisors[octet];
        UNROLL for (int i = 0; i < 8; i++) block[zigzag(8 * octet + i)] = short(a.values[i]) * b.values[i];
    }

    u8* target = file.plane(component) + (i64(row) * pitch + column) * side;
    const bool is_exact = side == 8   ? write_samples<8>(block, target, pitch)
                          : side == 4 ? write_samples<4>(block, target, pitch)
                          : side == 2 ? write_samples<2>(block, target, pitch)
                                      : write_samples<1>(block, target, pitch);
    if (!is_exact) file.doubt();
}
