// CLAHE's tables on any format. The job's weights are its Plane.
#include "cuda/values.cuh"
#include "ops/clahe/plane.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) values(TILE_PARAMETERS) {
    const Strip strip(jobs, owners, tiles_each);
    const Plane plane = plane_at(strip.job.weights);
    const Triple start = strip.job.start;
    each_place(strip, [&](int row, const Column& column) {
        const Level *pixel = strip.under(row, column.x), own = pixel[column.channel];
        const int set = column.channel / SET;
        if (set >= SETS || !plane.is_seen(pixel, set)) return own;
        const Between y = plane.between(DOWN, start.y + strip.y + row), x = plane.between(ACROSS, start.x + column.x);
        const int luma = plane.luma(pixel, set);
        const int level = plane.from_black(own) + plane.equalized(set, y, x, luma) - luma;
        return plane.format.protect(min(max(level, 0), plane.levels() - 1) + BLACK, own, column.channel);
    });
}
