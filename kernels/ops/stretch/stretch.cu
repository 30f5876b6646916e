// The values below and above two percentiles. Each round counts one byte of the keys that begin as theirs do.
#include "cuda/keys.cuh"
#include "cuda/values.cuh"

constexpr int RANKS = 4, DIGITS = 256, TOP_BYTE = sizeof(Source) - 1;

struct Selection {
    u64 counts[RANKS][DIGITS], prefix[RANKS], left[RANKS];
    double fraction[2];
};

double value_of(u32 key) { return real<double>(from_key<Source>(key)) + 0.0; }

extern "C" __global__ void __launch_bounds__(THREADS) count(TILE_PARAMETERS, double nodata, int byte) {
    __shared__ u32 bins[RANKS][DIGITS];
    const Strip strip(jobs, owners, tiles_each);
    Selection& selection = *static_cast<Selection*>(const_cast<void*>(strip.job.weights));
    for (int i = threadIdx.x; i < RANKS * DIGITS; i += THREADS) bins[i / DIGITS][i % DIGITS] = 0;
    u64 prefix[RANKS];
    UNROLL for (int rank = 0; rank < RANKS; rank++) prefix[rank] = selection.prefix[rank];
    __syncthreads();
    each_source(strip, [&](Source value, int channel) {
        const double level = real<double>(value);
        if (channel >= COLOURS || !isfinite(level) || level == nodata) return;
        const u32 head = key_of(value) >> 8 * byte;
        UNROLL for (int rank = 0; rank < RANKS; rank++)
            if (byte == TOP_BYTE ? rank == 0 : head >> 8 == prefix[rank]) atomicAdd(&bins[rank][head % DIGITS], 1);
    });
    __syncthreads();
    for (int i = threadIdx.x; i < RANKS * DIGITS; i += THREADS)
        if (const u32 found = bins[i / DIGITS][i % DIGITS]) atomicAdd(&selection.counts[i / DIGITS][i % DIGITS], found);
}

// A thread for each rank: below the low and the high percentile, then above them.
extern "C" __global__ void narrow(Selection* selections, int byte, double low, double high) {
    Selection& selection = selections[blockIdx.x];
    const int rank = threadIdx.x;
    const u64* counts = selection.counts[byte == TOP_BYTE ? 0 : rank];
    u64 left = selection.left[rank], total = 0;
    for (int digit = 0; digit < DIGITS; digit++) total += counts[digit];
    if (byte == TOP_BYTE && total) {
        const double place = (rank % 2 ? high : low) * double(total - 1);
        left = rank < 2 ? floor(place) : ceil(place);
        if (rank < 2) selection.fraction[rank] = place - floor(place);
    }
    int digit = 0;
    while (total && left >= counts[digit]) left -= counts[digit++];
    selection.prefix[rank] = total ? selection.prefix[rank] << 8 | digit : key_of(Source());
    selection.left[rank] = left;
    __syncthreads();
    for (int digit = 0; digit < DIGITS; digit++) selection.counts[rank][digit] = 0;
}

extern "C" __global__ void finish(const Selection* selections, double (*terms)[CHANNELS][3]) {
    const Selection& selection = selections[blockIdx.x];
    const auto percentile = [&](int which) {
        const double below = value_of(selection.prefix[which]), above = value_of(selection.prefix[which + 2]);
        return below + (above - below) * selection.fraction[which];
    };
    const double low = percentile(0), high = percentile(1);
    for (int channel = 0; channel < COLOURS; channel++) {
        double* line = terms[blockIdx.x][channel];
        line[0] = low, line[1] = high > low ? line[1] / (high - low) : STEEPEST;
    }
}
