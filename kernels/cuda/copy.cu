// A pass that computes nothing: loading and storing do all of it.
#include "cuda/load.cuh"
#include "cuda/store.cuh"

constexpr int CHUNKS_IN_FLIGHT = BLOCKS < 8 ? 4 : 2;

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) copy(TILE_PARAMETERS) {
    const Tile tile(jobs, owners, tiles_each);
    load_table(tile.job);
    load_tile<RESULT_PITCH, CHUNKS_IN_FLIGHT>(tile, results);
    store_tile(tile);
}
