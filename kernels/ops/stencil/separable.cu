// A correlation along x and then along y, both on the tensor cores.
// The first product comes out transposed, just as the second one takes it, so it never leaves the registers.
#include "ops/stencil/products.cuh"

constexpr int CHUNKS_IN_FLIGHT = 5;
constexpr int TERMS = 32;  // of one product
constexpr int X_PRODUCTS = ceil_div(CHUNK + (WINDOW_WIDTH - 1) * CHANNELS, TERMS);
constexpr int Y_PRODUCTS = ceil_div(BLOCK_ROWS + WINDOW_HEIGHT - 1, TERMS);
constexpr int HALO_BLOCKS = ceil_div(WINDOW_HEIGHT - 1, BLOCK_ROWS), BLOCKS_DOWN = ROWS / BLOCK_ROWS;

// A block of 16-bit results along x, as the bytes that the products along y take.
struct Partial {
    u32 low[2], high[2];
};

template <int BYTES, int PRODUCTS>
struct Band {
    uint4 parts[BYTES][PRODUCTS];

    Band(const uint4* weights) {
        UNROLL for (int i = 0; i < BYTES * PRODUCTS; i++)
            parts[i / PRODUCTS][i % PRODUCTS] = __ldg(weights + i * WARP);
    }
};

using XBand = Band<X_BYTES, X_PRODUCTS>;
using YBand = Band<Y_BYTES, Y_PRODUCTS>;

__forceinline__ Partial along_x(const u8* corner, const XBand& band, Divider<X_DIVISION> divide) {
    Block sums = {};  // transposed: its halves are the upper and lower eight rows
    UNROLL for (int byte = X_BYTES - 1; byte >= 0; byte--) {
        sums.next_byte();
        UNROLL for (int k = 0; k < X_PRODUCTS; k++) {
            const uint4 pixels = load_four_matrices(corner + k * TERMS);
            multiply_add<i8, u8>(sums.halves[0], band.parts[byte][k], uint2{pixels.x, pixels.y});
            multiply_add<i8, u8>(sums.halves[1], band.parts[byte][k], uint2{pixels.z, pixels.w});
        }
    }
    // Four rows' results a b c d, whose low bytes are in lower case, are sorted by byte:
    //     aA bB -> upper = a b A B        low  = a b c d
    //     cC dD -> lower = c d C D        high = A B C D
    const auto sorted = [&](int* pair) { return __byte_perm(divide(pair[0]), divide(pair[1]), 0x5140); };
    Partial partial;
    UNROLL for (int half = 0; half < 2; half++) {
        const u32 upper = sorted(sums.halves[0] + 2 * half), lower = sorted(sums.halves[1] + 2 * half);
        partial.low[half] = __byte_perm(upper, lower, 0x5410);
        partial.high[half] = __byte_perm(upper, lower, 0x7632);
    }
    return partial;
}

__forceinline__ Block along_y(const Partial* partials, const YBand& band) {
    Block sums = {};
    UNROLL for (int byte = Y_BYTES; byte >= 0; byte--) {
        sums.next_byte();
        UNROLL for (int i = 0; i < 2 * Y_PRODUCTS; i++) {
            const int k = i / 2, half = i % 2;
            // Where the band ends early its weights are zero, and any rows will do.
            const Partial &upper = partials[2 * k], &lower = partials[min(2 * k + 1, HALO_BLOCKS)];
            const uint2 high = {upper.high[half], lower.high[half]}, low = {upper.low[half], lower.low[half]};
            if (byte > 0) multiply_add<i8, i8>(sums.halves[half], band.parts[byte - 1][k], high);
            if (byte < Y_BYTES) multiply_add<i8, u8>(sums.halves[half], band.parts[byte][k], low);
        }
    }
    return sums;
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) separable(TILE_PARAMETERS) {
    const Tile tile(jobs, owners, tiles_each);
    load_table(tile.job);
    load_tile<PITCH, CHUNKS_IN_FLIGHT>(tile, shared_memory);

    const int lane = threadIdx.x % WARP;
    const uint4* weights = static_cast<const uint4*>(tile.job.weights) + lane;
    const XBand x_band(weights);
    const YBand y_band(weights + X_BYTES * X_PRODUCTS * WARP);
    const Divider<X_DIVISION> divide_x(tile.job.divisors[0]);
    const Divider<Y_DIVISION> divide_y(tile.job.divisors[1]);
    ROLLED for (int chunk = threadIdx.x / WARP; chunk * CHUNK < tile.values(); chunk += WARPS) {
        const int row = lane / 16 * 8 + lane % 8, column = (chunk + lane / 8 % 2) * CHUNK;
        const u8* corner = shared_memory + row * PITCH + column;
        Partial partials[HALO_BLOCKS + BLOCKS_DOWN];
        UNROLL for (int block = 0; block < HALO_BLOCKS + BLOCKS_DOWN; block++) {
            partials[block] = along_x(corner + block * BLOCK_ROWS * PITCH, x_band, divide_x);
            const int done = block - HALO_BLOCKS;
            if (done >= 0) along_y(partials + done, y_band).finish(done * BLOCK_ROWS, chunk, divide_y);
        }
    }
    __syncthreads();
    store_tile(tile);
}
