// Each channel of the result is the one of the source that the job's table names.
#include "cuda/values.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) bands(TILE_PARAMETERS) {
    const Strip strip(jobs, owners, tiles_each);
    const int* picked = static_cast<const int*>(strip.job.table);
    each_value(strip, [&](const Source* pixel, int channel) { return pixel[picked[channel]]; });
}
