// Integers of 8 or 16 bits through the job's table, which has a row for each channel.
#include "cuda/values.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) lookup(TILE_PARAMETERS) {
    const Strip strip(jobs, owners, tiles_each);
    const Result* table = static_cast<const Result*>(strip.job.table);
    each_value(strip, [&](const Source* pixel, int channel) {
        return table[(i64(channel) << 8 * sizeof(Source)) + pixel[min(channel, CHANNELS - 1)] - Limits<Source>::LOWEST];
    });
}
