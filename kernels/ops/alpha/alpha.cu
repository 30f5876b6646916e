// Colours by their pixel's share of `opaque`.
#include "cuda/values.cuh"

enum Way { MULTIPLY, DIVIDE, HIDE };

extern "C" __global__ void __launch_bounds__(THREADS) alpha(TILE_PARAMETERS, double opaque) {
    each_value(Strip(jobs, owners, tiles_each), [&](const Source* pixel, int channel) {
        const Real value = real<Real>(pixel[channel]), share = real<Real>(pixel[CHANNELS - 1]) / Real(opaque);
        if (channel == CHANNELS - 1) return stored<Result>(value);
        if (WAY == MULTIPLY) return stored<Result>(value * share);
        if (WAY == DIVIDE) return stored<Result>(share > 0 ? value / share : 0);
        return stored<Result>(share > 0 ? value : not_a_number<Real>());
    });
}
