// A 2D or 3D correlation on the tensor cores: pixels times a band matrix, for each row of the window.
#include "ops/stencil/products.cuh"

constexpr int CHUNKS_IN_FLIGHT = 7;
constexpr int WINDOW_ROWS = WINDOW_DEPTH * WINDOW_HEIGHT, ROW_PAIRS = ceil_div(WINDOW_ROWS, 2);
constexpr int BAND_LENGTH = CHUNK + (WINDOW_WIDTH - 1) * CHANNELS, BAND_CHUNKS = ceil_div(BAND_LENGTH, CHUNK);
constexpr int PAIR_WEIGHTS = BAND_CHUNKS * WARP;
// Unrolled, the weights stay in registers, and all their bytes share each load of pixels.
constexpr int PAIRS_UNROLLED = KEEPS_WEIGHTS ? ROW_PAIRS : 1;
constexpr int BYTES_UNROLLED = KEEPS_WEIGHTS ? WEIGHT_BYTES : 1;

// A warp computes a strip of neighbouring blocks, which share their loads.
constexpr int STRIP_CHUNKS = TILE_VALUES / CHUNK / WARPS;
using Strip = Block[STRIP_CHUNKS];

constexpr int offset(u32 row) { return (row / WINDOW_HEIGHT * PLANE_ROWS + row % WINDOW_HEIGHT) * PITCH; }

// A product takes two chunks: one from each of two rows of the window, or neighbours in its odd last row.
template <bool IS_PAIR>
__forceinline__ void add_rows(Strip& strip, const u8* corner, u32 first_row, const uint4* weights) {
    constexpr int STEP = IS_PAIR ? 1 : 2, LAST = (BAND_CHUNKS - 1) / STEP * STEP;
    const int second = IS_PAIR ? offset(first_row + 1) : offset(first_row) + CHUNK;
    const u8* row = corner + (threadIdx.x % WARP < BLOCK_ROWS ? offset(first_row) : second);
    uint4 band[BAND_CHUNKS];
    UNROLL for (int k = 0; k <= LAST; k += STEP) band[k] = __ldg(weights + k * WARP);

    UNROLL for (int chunk = 0; chunk < STRIP_CHUNKS + LAST; chunk++) {
        const uint4 pixels = load_four_matrices(row + chunk * CHUNK);
        UNROLL for (int block = 0; block < STRIP_CHUNKS; block++) {
            const int k = chunk - block;
            if (k < 0 || k > LAST || k % STEP) continue;
            // The first half ends two results before the second, and so does its band.
            if (k * CHUNK < BAND_LENGTH - 2)
                multiply_add<u8, i8>(strip[block].halves[0], pixels, {band[k].x, band[k].y});
            multiply_add<u8, i8>(strip[block].halves[1], pixels, {band[k].z, band[k].w});
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) dense(TILE_PARAMETERS) {
    const Tile tile(jobs, owners, tiles_each);
    load_table(tile.job);
    load_tile<PITCH, CHUNKS_IN_FLIGHT>(tile, shared_memory);

    const Divider<DIVISION> divide(tile.job.divisors[0]);
    const uint4* weights = static_cast<const uint4*>(tile.job.weights) + threadIdx.x % WARP;
    const int first_chunk = threadIdx.x / WARP * STRIP_CHUNKS;
    ROLLED for (int top = 0; top < tile.rows && first_chunk * CHUNK < tile.values(); top += BLOCK_ROWS) {
        const u8* corner = shared_memory + (top + threadIdx.x % BLOCK_ROWS) * PITCH + first_chunk * CHUNK;
        Strip strip = {};
        _Pragma("unroll BYTES_UNROLLED") for (int byte = WEIGHT_BYTES - 1; byte >= 0; byte--) {
            const uint4* bands = weights + byte * ROW_PAIRS * PAIR_WEIGHTS;
            UNROLL for (Block& block : strip) block.next_byte();
            _Pragma("unroll PAIRS_UNROLLED") for (int pair = 0; pair < WINDOW_ROWS / 2; pair++)
                add_rows<true>(strip, corner, 2 * pair, bands + pair * PAIR_WEIGHTS);
            if (WINDOW_ROWS % 2)
                add_rows<false>(strip, corner, WINDOW_ROWS - 1, bands + (ROW_PAIRS - 1) * PAIR_WEIGHTS);
        }
        UNROLL for (int block = 0; block < STRIP_CHUNKS; block++)
            strip[block].finish(top, first_chunk + block, divide);
    }
    __syncthreads();
    store_tile(tile);
}
