// One retouch on any type and any number of channels. The job's weights are its terms.
#include "cuda/values.cuh"
#include "ops/retouch/retouch.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) retouch(TILE_PARAMETERS) {
    const Strip strip(jobs, owners, tiles_each);
    const auto& terms = terms_at<RETOUCH>(strip.job.weights);
    const RETOUCH changed(terms);
    const bool applies = terms.applies;
    const Triple start = strip.job.start;
    each_place(strip, [&](int row, const Column& column) {
        const Source* pixel = strip.under(row, column.x);
        const Triple place = {start.z + strip.z, start.y + strip.y + row, start.x + column.x};
        return applies ? changed(pixel, column.channel, place) : pixel[column.channel];
    });
}
