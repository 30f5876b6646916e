// Equalize for what a load cannot take: 16 bits, signed levels and no-data. The bins lie in global memory.
#include "cuda/scan.cuh"
#include "cuda/values.cuh"

constexpr int LEVELS = 1 << 8 * sizeof(Source), LOWEST = Limits<Source>::LOWEST;

extern "C" __global__ void __launch_bounds__(THREADS) count(TILE_PARAMETERS, double nodata) {
    const Strip strip(jobs, owners, tiles_each);
    u64* bins = static_cast<u64*>(const_cast<void*>(strip.job.weights));
    each_source(strip, [&](Source value, int channel) {
        if (value != nodata) atomicAdd(bins + i64(channel) * LEVELS + value - LOWEST, 1);
    });
}

// One thread block for each channel of each histogram. The channel `kept` stays as it is.
extern "C" __global__ void __launch_bounds__(THREADS)
flatten(u64* histograms, Source* tables, int kept, int white, double nodata, double displaced) {
    __shared__ u64 darkest;
    u64* cdf = histograms + i64(blockIdx.x) * LEVELS;
    u64 total = 0;
    if (threadIdx.x == 0) darkest = 0;
    for (int bin = threadIdx.x; bin < LEVELS; bin += THREADS) {
        u64 in_round;
        const u64 here = cdf[bin];
        cdf[bin] = total + sum_before<THREADS>(here, in_round) + here;
        if (here > 0 && cdf[bin] == here) darkest = here;
        total += in_round;
    }
    __syncthreads();
    const bool is_unchanged = total == darkest || blockIdx.x % CHANNELS == kept;
    const Real scale = Real(white - LOWEST) / Real(total - darkest);
    for (int bin = threadIdx.x; bin < LEVELS; bin += THREADS) {
        const int level = bin + LOWEST;
        const Source flat = stored<Source>(rint(Real(cdf[bin] < darkest ? 0 : cdf[bin] - darkest) * scale) + LOWEST);
        const Source result = flat == nodata ? Source(displaced) : flat;
        tables[i64(blockIdx.x) * LEVELS + bin] = is_unchanged || level == nodata ? Source(level) : result;
    }
}
