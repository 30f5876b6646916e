// Medians of bytes. Each row of a window is sorted once, and two windows above each other share the merging of all
// rows but one (Adams, "Fast median filters using separable sorting networks", 2021).
#include "ops/rank/network.cuh"
#include "ops/rank/pairs.cuh"

constexpr int WIDTH = WINDOW_WIDTH, HEIGHT = WINDOW_HEIGHT, BAND_LINES = BAND_ROWS + HEIGHT - 1;
using Line = Run<Pair, WIDTH>;

// The middle of three is what the lowest and the highest leave.
__forceinline__ Run<Pair, 3> sorted(const Run<Pair, 3>& run) {
    const auto [a, b, c] = run.at;
    const Pair lowest = a.lowest(b, c), highest = a.highest(b, c);
    return {{lowest, {a.halves ^ b.halves ^ c.halves ^ lowest.halves ^ highest.halves}, highest}};
}

template <int COUNT> __forceinline__ Run<Pair, COUNT * WIDTH> merged_lines(const Line* lines) {
    constexpr int FIRST = COUNT > 2 ? 2 : 1;
    if constexpr (COUNT == 0) return {};
    else if constexpr (COUNT == 1) return lines[0];
    else return merged(merged_lines<FIRST>(lines), merged_lines<COUNT - FIRST>(lines + FIRST));
}

// Take half of all and one more from the two runs' beginnings. The median is the lowest that the highest taken can be.
template <int SHARED> __forceinline__ Pair middle(const Run<Pair, SHARED>& shared, const Line& own) {
    constexpr int TAKEN = (SHARED + WIDTH) / 2 + 1;
    Pair found = {~0u};
    UNROLL for (int i = max(TAKEN - SHARED, 0); i <= min(TAKEN, WIDTH); i++) {
        const Pair last_own = i ? own.at[i - 1] : Pair{}, last_shared = i < TAKEN ? shared.at[TAKEN - i - 1] : Pair{};
        const Pair highest = !i ? last_shared : i == TAKEN ? last_own : last_own.higher(last_shared);
        found = i == max(TAKEN - SHARED, 0) ? highest : found.lower(highest);
    }
    return found;
}

// Down a band, for the pair at `offset` from `corner`.
__forceinline__ void medians(const u8* corner, int offset, Pair (&found)[BAND_ROWS]) {
    Line lines[BAND_LINES];
    UNROLL for (int y = 0; y < BAND_LINES; y++) {
        const u32* words = reinterpret_cast<const u32*>(corner + y * PITCH);
        UNROLL for (int x = 0; x < WIDTH; x++) lines[y].at[x] = Pair::at(words, offset + x * CHANNELS);
        lines[y] = sorted(lines[y]);
        const int top = y - HEIGHT;
        if (top < 0 || top % 2) continue;
        const auto shared = merged_lines<HEIGHT - 1>(lines + top + 1);
        found[top] = middle(shared, lines[top]), found[top + 1] = middle(shared, lines[y]);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) median(TILE_PARAMETERS) {
    const Tile tile(jobs, owners, tiles_each);
    load_table(tile.job);
    load_tile<PITCH, CHUNKS_IN_FLIGHT>(tile, shared_memory);
    const int top = threadIdx.x / WARP * BAND_ROWS, values = top < tile.rows ? tile.values() : 0;
    ROLLED for (int column = threadIdx.x % WARP * 4; column < values; column += WARP * 4) {
        Pair even[BAND_ROWS], odd[BAND_ROWS];
        medians(shared_memory + top * PITCH + column, 0, even);
        medians(shared_memory + top * PITCH + column, 1, odd);
        UNROLL for (int y = 0; y < BAND_ROWS; y++)
            *reinterpret_cast<u32*>(results + (top + y) * RESULT_PITCH + column) = joined(even[y], odd[y]);
    }
    __syncthreads();
    store_tile(tile);
}
