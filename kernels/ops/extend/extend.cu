// Copies a box that may reach outside the source, where the job's border says which pixel stands there.
#include "cuda/values.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) extend(TILE_PARAMETERS) {
    const Strip strip(jobs, owners, tiles_each);
    if (threadIdx.x >= strip.columns) return;
    const Job& job = strip.job;
    const Column column = strip.column(threadIdx.x);
    const int z = border_index(job.start.z + strip.z, job.bounds.z, job.border);
    const int x = border_index(job.start.x + column.x, job.bounds.x, job.border);
    Source values[ROWS];  // a store would hold up the loads after it
    UNROLL for (int row = 0; row < ROWS; row++) {
        const int y = border_index(job.start.y + strip.y + min(row, strip.rows - 1), job.bounds.y, job.border);
        values[row] = strip.pixel(z, y, x)[column.channel];
    }
    UNROLL for (int row = 0; row < ROWS; row++)
        if (row < strip.rows) column.store(row, values[row]);
}
