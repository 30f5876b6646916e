// A copy of bytes through the colour change whose terms, with their sums, are the job's weights.
#include "cuda/load.cuh"
#include "cuda/store.cuh"
#include "ops/retouch/tile.cuh"

constexpr int CHUNKS_IN_FLIGHT = 4;

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) contrast(TILE_PARAMETERS) {
    const Tile tile(jobs, owners, tiles_each);
    load_table(tile.job);
    load_tile<RESULT_PITCH, CHUNKS_IN_FLIGHT>(tile, results);
    retouch_tile<RETOUCH, RESULT_PITCH>(tile, results, tile.job.weights, {});
    __syncthreads();
    store_tile(tile);
}
