// One pass of a correlation in real arithmetic, of any size, tap by tap. The job's table is the border's fill.
#include "cuda/values.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) taps(TILE_PARAMETERS, int depth, int height, int width) {
    const Strip strip(jobs, owners, tiles_each);
    const Job job = strip.job;
    if (threadIdx.x >= strip.columns) return;
    const Column column = strip.column(threadIdx.x);
    const Real fill = static_cast<const double*>(job.table)[column.channel];
    const int front = job.start.z + strip.z, left = job.start.x + column.x;

    // Null for a row of fill.
    const auto line = [&](int z, int y) -> const Source* {
        if (job.border == CONSTANT && !(is_inside(z, job.bounds.z) && is_inside(y, job.bounds.y))) return nullptr;
        const int plane = border_index(z, job.bounds.z, job.border);
        return strip.pixel(plane, border_index(y, job.bounds.y, job.border), 0) + column.channel;
    };
    const auto at = [&](const Source* line, int x) {
        if (!line || (job.border == CONSTANT && !is_inside(x, job.bounds.x))) return fill;
        return real<Real>(line[i64(border_index(x, job.bounds.x, job.border)) * CHANNELS]);
    };

    for (int row = 0; row < strip.rows; row++) {
        const int top = job.start.y + strip.y + row;
        const Real centre = at(line(front + job.centre.z, top + job.centre.y), left + job.centre.x);
        const Real* weight = static_cast<const Real*>(job.weights);
        Real sum = 0;
        for (int z = 0; z < depth; z++) {
            for (int y = 0; y < height; y++) {
                const Source* values = line(front + z, top + y);
                for (int x = 0; x < width; x++) {
                    const Real value = at(values, left + x);
                    sum += *weight++ * (SKIPS_NAN && isnan(value) ? centre : value);
                }
            }
        }
        const bool is_kept = KEEPS_ALPHA && column.channel == CHANNELS - 1;
        column.store(row, stored<Result>(is_kept ? centre : sum / Real(job.divisors[0])));
    }
}
