// The highest or lowest byte in each window. A lane has a chunk of each row: it goes down the window, takes its
// neighbours' chunks by shuffles, and goes across.
#include "ops/rank/pairs.cuh"

constexpr int AT_ONCE = 4;  // rows, which share most of their way down
constexpr int CHUNK_WORDS = CHUNK / 4, LINE_WORDS = ceil_div(CHUNK + (WINDOW_WIDTH - 1) * CHANNELS, 4);
static_assert(LOADED_CHUNKS <= WARP && BAND_ROWS % AT_ONCE == 0);

__forceinline__ Pair best(Pair a, Pair b) { return IS_HIGHEST ? a.higher(b) : a.lower(b); }
__forceinline__ Pair best(Pair a, Pair b, Pair c) { return IS_HIGHEST ? a.highest(b, c) : a.lowest(b, c); }

// With the pairs from `first` up to `stop`, two at a time.
__forceinline__ Pair best(Pair found, const Pair* pairs, int first, int stop) {
    UNROLL for (int i = first; i < stop; i += 2)
        found = i + 1 < stop ? best(found, pairs[i], pairs[i + 1]) : best(found, pairs[i]);
    return found;
}

__forceinline__ void down(const u8* corner, Words<CHUNK_WORDS> (&found)[AT_ONCE]) {
    constexpr int HEIGHT = WINDOW_HEIGHT, LINES = HEIGHT + AT_ONCE - 1;
    Pair columns[2 * CHUNK_WORDS][LINES], extremes[2 * CHUNK_WORDS][AT_ONCE];
    UNROLL for (int y = 0; y < LINES; y++) {
        const uint4 chunk = *reinterpret_cast<const uint4*>(corner + y * PITCH);
        const u32 words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
        UNROLL for (int i = 0; i < 2 * CHUNK_WORDS; i++) columns[i][y] = Pair::at(words, i / 2 * 4 + i % 2);
    }
    UNROLL for (int i = 0; i < 2 * CHUNK_WORDS; i++) {
        const Pair* column = columns[i];
        UNROLL for (int row = 0; row < AT_ONCE; row++) {
            // All the windows have the lines from AT_ONCE - 1 up to HEIGHT, and the compiler finds their extreme once.
            const int start = HEIGHT < AT_ONCE ? row : AT_ONCE - 1, stop = HEIGHT < AT_ONCE ? row + HEIGHT : HEIGHT;
            const Pair shared = best(column[start], column, start + 1, stop);
            extremes[i][row] = best(best(shared, column, row, start), column, stop, row + HEIGHT);
        }
    }
    UNROLL for (int row = 0; row < AT_ONCE; row++)
        UNROLL for (int w = 0; w < CHUNK_WORDS; w++)
            found[row].words[w] = joined(extremes[2 * w][row], extremes[2 * w + 1][row]);
}

constexpr int third_of(int pixels) { return pixels <= 3 ? 1 : 3 * third_of(ceil_div(pixels, 3)); }

// In thirds, which the compiler shares between a lane's results.
template <int PIXELS> __forceinline__ Pair across(const u32* words, int offset) {
    if constexpr (PIXELS == 1) return Pair::at(words, offset);
    else {
        constexpr int THIRD = third_of(PIXELS);
        const auto from = [&](int pixel) { return across<THIRD>(words, offset + pixel * CHANNELS); };
        const Pair first = from(0), last = from(PIXELS - THIRD);
        return PIXELS > 2 * THIRD ? best(first, from(THIRD), last) : best(first, last);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) extreme(TILE_PARAMETERS) {
    const Tile tile(jobs, owners, tiles_each);
    load_table(tile.job);
    load_tile<PITCH, CHUNKS_IN_FLIGHT>(tile, shared_memory);
    const int column = threadIdx.x % WARP * CHUNK, first = threadIdx.x / WARP * BAND_ROWS;
    ROLLED for (int top = first; top < min(first + BAND_ROWS, tile.rows); top += AT_ONCE) {
        Words<CHUNK_WORDS> chunks[AT_ONCE];
        down(shared_memory + top * PITCH + min(column, PITCH - CHUNK), chunks);
        UNROLL for (int row = 0; row < AT_ONCE; row++) {
            u32 line[LINE_WORDS];
            UNROLL for (int w = 0; w < LINE_WORDS; w++) {
                const u32 word = chunks[row].words[w % CHUNK_WORDS];
                line[w] = w < CHUNK_WORDS ? word : __shfl_down_sync(WHOLE_WARP, word, w / CHUNK_WORDS);
            }
            Words<CHUNK_WORDS> found;
            UNROLL for (int w = 0; w < CHUNK_WORDS; w++)
                found.words[w] = joined(across<WINDOW_WIDTH>(line, 4 * w), across<WINDOW_WIDTH>(line, 4 * w + 1));
            if (column < TILE_VALUES)
                *reinterpret_cast<uint4*>(results + (top + row) * RESULT_PITCH + column) = as_vector(found);
        }
    }
    __syncthreads();
    store_tile(tile);
}
