// One pass of a resize in real arithmetic, along AXIS: 0 is z.
#include "cuda/values.cuh"
using Weight = Real;
#include "ops/resample/footprint.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) axis(TILE_PARAMETERS) {
    const Strip strip(jobs, owners, tiles_each);
    const Job job = strip.job;
    if (threadIdx.x >= strip.columns) return;
    const Column column = strip.column(threadIdx.x);
    for (int row = 0; row < strip.rows; row++) {
        const int place[] = {strip.z, strip.y + row, column.x}, size[] = {job.size.z, job.size.y, job.size.x};
        const auto at = [&](int tap) {
            int from[] = {place[0], place[1], place[2]};
            from[AXIS] = tap;
            return real<Real>(
                strip.pixel(job.start.z + from[0], job.start.y + from[1], job.start.x + from[2])[column.channel]);
        };
        Footprint footprint(job.weights, size[AXIS], place[AXIS]);
        const Real centre = SKIPS_NAN ? at(footprint.centre) : 0;
        Real sum = 0;
        for (int done = 0; done < footprint.count; done += GROUP) {
            const Weights weights = footprint.next();
            UNROLL for (int t = 0; t < GROUP; t++) {
                if (done + t >= footprint.count) break;
                const Real value = at(footprint.first + done + t);
                sum += weights.of[t] * (SKIPS_NAN && isnan(value) ? centre : value);
            }
        }
        column.store(row, stored<Result>(sum));
    }
}
