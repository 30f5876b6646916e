// Histograms, and the tables that flatten them.
#include "cuda/scan.cuh"
#include "cuda/span.cuh"

constexpr int LEVELS = 256, BINS = CHANNELS * LEVELS, CHUNK = 16, WARPS = THREADS / WARP;
constexpr int LOADS_IN_FLIGHT = 3;  // after three, a lane is back at its first channel

// What one histogram counts. AREA in cuda.py has the same fields.
struct Area {
    const u8* source;
    i64 plane, pitch, row_bytes;
    int planes, rows, first_block, blocks;
};

// COPIES of each bin, side by side, so that the lanes of a warp keep to their own banks.
extern __shared__ __align__(16) u8 shared_memory[];

__forceinline__ void count_row(const u8* row, i64 bytes, u32* bins) {
    const int lane = threadIdx.x % WARP, head = min(i64(-u64(row) % CHUNK), bytes);
    const i64 chunks = (bytes - head) / CHUNK;
    const i64 odd_byte = lane < CHUNK ? lane : head + chunks * CHUNK + lane - CHUNK;
    const bool has_odd_byte = odd_byte < (lane < CHUNK ? head : bytes);
    const int odd_level = has_odd_byte ? __ldg(row + odd_byte) : 0;

    u32* channel_bins[CHANNELS];
    UNROLL for (int c = 0; c < CHANNELS; c++)
        channel_bins[c] = bins + (head + lane * CHUNK + c) % CHANNELS * LEVELS * COPIES;
    const uint4* aligned = reinterpret_cast<const uint4*>(row + head);
    for (u32 first = lane; first < chunks; first += LOADS_IN_FLIGHT * WARP) {
        uint4 loaded[LOADS_IN_FLIGHT];
        UNROLL for (int k = 0; k < LOADS_IN_FLIGHT; k++)
            if (first + k * WARP < chunks) loaded[k] = __ldg(aligned + first + k * WARP);
        UNROLL for (int k = 0; k < LOADS_IN_FLIGHT; k++) {
            if (first + k * WARP >= chunks) break;
            const Words<4> levels = {{loaded[k].x, loaded[k].y, loaded[k].z, loaded[k].w}};
            UNROLL for (int i = 0; i < CHUNK; i++)
                atomicAdd(channel_bins[(k * WARP * CHUNK + i) % CHANNELS] + levels.byte(i) * COPIES, 1);
        }
    }
    if (has_odd_byte) atomicAdd(bins + (u64(odd_byte) % CHANNELS * LEVELS + odd_level) * COPIES, 1);
}

extern "C" __global__ void __launch_bounds__(THREADS, 1024 / THREADS * 2)
count(const Area* __restrict__ areas, const int* __restrict__ owners, u64* histograms) {
    // Backwards, so that the pixels which the next pass reads first are still in the cache.
    const int block = gridDim.x - 1 - blockIdx.x, owner = owners[block];
    const Area area = areas[owner];
    u32* bins = reinterpret_cast<u32*>(shared_memory);
    for (int i = threadIdx.x; i < BINS * COPIES; i += THREADS) bins[i] = 0;
    __syncthreads();

    const u32 lines = area.planes * area.rows, share = (lines - 1) / area.blocks + 1;
    const u32 first = (block - area.first_block) * share;
    for (u32 line = first + threadIdx.x / WARP; line < min(first + share, lines); line += WARPS) {
        const u8* row = area.source + line / area.rows * area.plane + line % area.rows * area.pitch;
        count_row(row, area.row_bytes, bins + threadIdx.x % COPIES);
    }
    __syncthreads();

    for (int bin = threadIdx.x; bin < BINS; bin += THREADS) {
        u64 total = 0;
        UNROLL for (int i = 0; i < COPIES; i++) total += bins[bin * COPIES + (bin + i) % COPIES];
        if (total) atomicAdd(histograms + i64(owner) * BINS + bin, total);
    }
}

// One thread block for each channel of each histogram. The channel `kept` stays as it is.
extern "C" __global__ void __launch_bounds__(LEVELS) flatten(const u64* histograms, u8* tables, int kept) {
    __shared__ u64 darkest;
    const i64 entry = i64(blockIdx.x) * LEVELS + threadIdx.x;
    const u64 here = histograms[entry];
    u64 total;
    const u64 cdf = sum_before<LEVELS>(here, total) + here;
    if (here > 0 && cdf == here) darkest = here;
    __syncthreads();
    const float scale = 255.0f / float(total - darkest);
    const bool is_unchanged = total == darkest || blockIdx.x % CHANNELS == kept;
    const int level = cdf < darkest ? 0 : __float2int_rn(float(cdf - darkest) * scale);
    tables[entry] = is_unchanged ? threadIdx.x : level;
}
