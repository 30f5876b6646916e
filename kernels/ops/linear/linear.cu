// A straight line from each level to another. The first MISSING_CHANNELS may hold no-data.
#include "cuda/values.cuh"

struct Terms {
    double offset, gain, shift;
};

extern "C" __global__ void __launch_bounds__(THREADS)
linear(TILE_PARAMETERS, double low, double high, double nodata, double blank, double displaced) {
    const Strip strip(jobs, owners, tiles_each);
    each_value(strip, [&](const Source* pixel, int channel) {
        const Terms terms = static_cast<const Terms*>(strip.job.table)[channel];
        const double level = real<double>(pixel[min(channel, CHANNELS - 1)]);
        const double value = (terms.gain == 0 ? 0 : (level - terms.offset) * terms.gain) + terms.shift;
        const Result result = stored<Result>(value < low ? low : value > high ? high : value);
        if (channel >= MISSING_CHANNELS) return result;
        if (terms.gain != 0 && (isnan(level) || level == nodata)) return stored<Result>(blank);
        return real<double>(result) == blank && displaced != blank ? stored<Result>(displaced) : result;
    });
}
