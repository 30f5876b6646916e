// CLAHE's tables on a tile of plain bytes. The job's weights are its Plane. A warp has a row, and a lane three words.
// A cell lies between the centres of four of CLAHE's tiles, and has their four entries for a level in one word.
#include "cuda/load.cuh"
#include "cuda/ptx.cuh"
#include "cuda/store.cuh"
#include "ops/clahe/plane.cuh"

constexpr int CHUNKS_IN_FLIGHT = 4, MOST_CELLS = 12, LEVELS = 256;
constexpr int WORDS = TILE_VALUES / WARP / 4, PIXELS = 4 * WORDS / CHANNELS;
static_assert(THREADS == LEVELS);

__shared__ u32 cells[MOST_CELLS * LEVELS];

// `equalized(y, pixel of the lane, luma)` has its result in the highest byte.
template <class Equalized> __forceinline__ void each_row(const Tile& tile, const Plane& plane, Equalized equalized) {
    const int top = tile.job.start.y + tile.y;
    ROLLED for (int row = threadIdx.x / WARP; row < tile.rows; row += WARPS) {
        Words<WORDS>& words = reinterpret_cast<Words<WORDS>*>(results + row * RESULT_PITCH)[threadIdx.x % WARP];
        const Words<WORDS> given = words;
        const Between y = plane.between(DOWN, top + row);
        int values[4 * WORDS];
        UNROLL for (int i = 0; i < 4 * WORDS; i++) values[i] = given.byte(i);
        UNROLL for (int pixel = 0; pixel < PIXELS; pixel++) {
            int* colours = values + pixel * CHANNELS;
            const int luma = luma_of(colours), gain = int(equalized(y, pixel, luma) >> 24) - luma;
            const bool is_seen = FORMAT::COLOURS == CHANNELS || colours[CHANNELS - 1] > 0;
            UNROLL for (int c = 0; c < SET; c++) colours[c] += is_seen ? gain : 0;
        }
        UNROLL for (int w = 0; w < WORDS; w++)
            words.words[w] = pack_saturated(values[4 * w], values[4 * w + 1], values[4 * w + 2], values[4 * w + 3]);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) bytes(TILE_PARAMETERS) {
    const Tile tile(jobs, owners, tiles_each);
    const Plane plane = plane_at(tile.job.weights);
    const int top = tile.job.start.y + tile.y, left = tile.job.start.x + tile.x;
    const int first_row = plane.between(DOWN, top).tile, first_column = plane.between(ACROSS, left).tile;
    const int down = plane.between(DOWN, top + tile.rows - 1).tile - first_row + 1;
    const int across = plane.between(ACROSS, left + tile.pixels - 1).tile - first_column + 1;
    const bool has_cells = down * across <= MOST_CELLS;
    ROLLED for (int row = 0; has_cells && row < down; row++) {
        const auto pair = [&](int column) {
            const int y = first_row + row, x = first_column + column;
            return plane.entry(0, y, x, threadIdx.x) | plane.entry(0, y + 1, x, threadIdx.x) << 16;
        };
        u32 before = pair(0);
        ROLLED for (int column = 0; column < across; column++) {
            const u32 after = pair(column + 1);
            cells[(row * across + column) * LEVELS + threadIdx.x] = before | after << 8;
            before = after;
        }
    }
    load_table(tile.job);
    load_tile<RESULT_PITCH, CHUNKS_IN_FLIGHT>(tile, results);

    const auto column_of = [&](int pixel) {
        return plane.between(ACROSS, left + min(int(threadIdx.x % WARP) * PIXELS + pixel, tile.pixels - 1));
    };
    if (has_cells) {
        u32 starts[PIXELS], weights[PIXELS];
        UNROLL for (int pixel = 0; pixel < PIXELS; pixel++) {
            const Between x = column_of(pixel);
            starts[pixel] = (x.tile - first_column) * LEVELS, weights[pixel] = (ONE - x.weight) | x.weight << 16;
        }
        each_row(tile, plane, [&](Between y, int pixel, int luma) {
            const u32 entries = cells[(y.tile - first_row) * across * LEVELS + starts[pixel] + luma];
            const u32 above = __dp2a_lo(weights[pixel], entries, 0u), below = __dp2a_hi(weights[pixel], entries, 0u);
            return above * (ONE - y.weight) + below * y.weight + ONE * ONE / 2;
        });
    } else {
        each_row(tile, plane, [&](Between y, int pixel, int luma) {
            return u32(plane.equalized(0, y, column_of(pixel), luma)) << 24;
        });
    }
    __syncthreads();
    store_tile(tile);
}
