// Fills a box with the first entry of each channel's table.
#include "cuda/store.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) pad(TILE_PARAMETERS) {
    const Tile tile(jobs, owners, tiles_each);
    load_table(tile.job);
    for (int i = threadIdx.x; i < sizeof results / CHUNK; i += THREADS)
        reinterpret_cast<uint4*>(results)[i] = {};
    __syncthreads();
    store_tile(tile);
}
