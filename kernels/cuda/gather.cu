// Picks a few channels out of pixels of SOURCE_CHANNELS. Those past LAST_CHANNEL repeat it.
#include "cuda/store.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) gather(TILE_PARAMETERS) {
    const Tile tile(jobs, owners, tiles_each);
    load_table(tile.job);
    const u8* corner = tile.corner(SOURCE_CHANNELS);
    for (int i = threadIdx.x; i < tile.rows * TILE_VALUES; i += THREADS) {
        const int row = i / TILE_VALUES, column = i % TILE_VALUES;
        const i64 offset = i64(column / CHANNELS) * SOURCE_CHANNELS + min(column % CHANNELS, LAST_CHANNEL);
        if (column >= tile.values()) continue;
        results[row * RESULT_PITCH + column] = __ldg(corner + row * tile.job.source_pitch + offset);
    }
    __syncthreads();
    store_tile(tile);
}
